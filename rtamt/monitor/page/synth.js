// A plain decaying tone for each note. It is off until asked for.

export class Synth {
  #context;
  #output;
  #wave;
  #voices = new Map();
  on = false;

  toggle() {
    if (!this.#context) {
      this.#context = new AudioContext({ latencyHint: "interactive" });
      this.#output = new DynamicsCompressorNode(this.#context);
      this.#output.connect(this.#context.destination);
      this.#wave = new PeriodicWave(this.#context, { imag: [0, 1, 0.45, 0.2, 0.12, 0.05] });
    }
    this.on = !this.on;
    this.keepOnly({});
    return this.on;
  }

  start(pitch, velocity, transpose) {
    if (!this.on) return;
    this.#end(pitch);
    const now = this.#context.currentTime;
    const frequency = 440 * 2 ** ((pitch + transpose - 69) / 12);
    const tone = new OscillatorNode(this.#context, { periodicWave: this.#wave, frequency });
    const level = new GainNode(this.#context, { gain: 0 });
    level.gain.setTargetAtTime(0.3 * (velocity / 127) ** 2, now, 0.002);
    level.gain.setTargetAtTime(0, now + 0.01, 1.2);
    tone.connect(level).connect(this.#output);
    tone.start();
    this.#voices.set(pitch, { tone, level });
  }

  keepOnly(sounding) {
    for (const pitch of this.#voices.keys()) if (!(pitch in sounding)) this.#end(pitch);
  }

  #end(pitch) {
    const voice = this.#voices.get(pitch);
    voice?.level.gain.setTargetAtTime(0, this.#context.currentTime + 0.011, 0.04);
    voice?.tone.stop(this.#context.currentTime + 0.4);
    this.#voices.delete(pitch);
  }
}
