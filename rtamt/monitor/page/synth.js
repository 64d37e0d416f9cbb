// A plain decaying tone for each note. No sound is set up until the player asks for one.

let output, wave;

function speakers() {
  if (!output) {
    const context = new AudioContext({ latencyHint: "interactive" });
    output = new DynamicsCompressorNode(context);
    output.connect(context.destination);
    wave = new PeriodicWave(context, { imag: [0, 1, 0.45, 0.2, 0.12, 0.05] });
  }
  return output.context;
}

// Starts a tone after a delay in seconds. Returns the function that ends it, after a delay of its own.
export function strike(pitch, velocity, delay = 0) {
  const context = speakers();
  const start = context.currentTime + delay;
  const tone = new OscillatorNode(context, { periodicWave: wave, frequency: 440 * 2 ** ((pitch - 69) / 12) });
  const [level, damper] = [0, 1].map((gain) => new GainNode(context, { gain }));
  level.gain.setTargetAtTime(0.3 * (velocity / 127) ** 2, start, 0.002);
  level.gain.setTargetAtTime(0, start + 0.01, 1.2);
  tone.connect(level).connect(damper).connect(output);
  tone.start(start);
  return (after = 0) => {
    damper.gain.setTargetAtTime(0, context.currentTime + after + 0.011, 0.04);
    tone.stop(context.currentTime + after + 0.4);
  };
}

// Follows the live notes.
export class Synth {
  #voices = new Map();
  on = false;

  toggle() {
    speakers(); // a browser allows this only during a click
    this.on = !this.on;
    this.keepOnly({});
    return this.on;
  }

  start(pitch, velocity, transpose) {
    if (!this.on) return;
    this.#voices.get(pitch)?.();
    this.#voices.set(pitch, strike(pitch + transpose, velocity));
  }

  keepOnly(sounding) {
    for (const [pitch, end] of this.#voices) {
      if (pitch in sounding) continue;
      end();
      this.#voices.delete(pitch);
    }
  }
}
