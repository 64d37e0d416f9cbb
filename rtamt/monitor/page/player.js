// Playing a take back, and its piano roll. Time runs to the right, and what only the pedal holds is faint.

import { $, fitted, write } from "./dom.js";
import { velocityColour } from "./stage.js";
import { strike } from "./synth.js";
import { clock, noteName } from "./words.js";

const AHEAD_S = 0.3; // notes are handed to the audio clock this early
const SHOWN_S = 20;
const FEWEST_KEYS = 30;
const MARGIN = 0.05; // of the roll's width, before the take's start, for the names of keys
const BLACKS = [1, 3, 6, 8, 10];

export class Player {
  #notes = []; // [onset, offset, pitch, velocity, the end of its sound], by onset
  #length = 0;
  #pitches = [48, 84];
  #at = 0;
  #started; // the page's clock at the take's time 0, while it plays
  #timer;
  #next = 0;
  #voices = [];

  constructor() {
    $("listen").onclick = () => (this.#timer ? this.pause() : this.#play());
    $("position").oninput = () => this.#seek($("position").valueAsNumber);
    $("take-roll").onclick = ({ offsetX, target }) => {
      const [from, span] = this.#window();
      this.#seek(from + (span * offsetX) / target.clientWidth);
    };
    new ResizeObserver(() => this.#show()).observe($("take-roll"));
  }

  open(notes) {
    this.pause();
    [this.#notes, this.#at] = [notes, 0];
    $("position").max = this.#length = notes.reduce((last, note) => Math.max(last, note[4]), 0);
    const [low, high] = notes.reduce(([low, high], [, , pitch]) => [Math.min(low, pitch), Math.max(high, pitch)], [60, 60]);
    const margin = Math.max(2, Math.ceil((FEWEST_KEYS - (high - low)) / 2));
    this.#pitches = [low - margin, high + margin];
    $("listen").disabled = !notes.length;
    this.#show();
  }

  pause() {
    this.#timer = clearInterval(this.#timer);
    for (const { end } of this.#voices.splice(0)) end();
    $("listen").ariaPressed = false;
    write("listen", "Listen");
  }

  #play() {
    if (this.#at >= this.#length) this.#at = 0;
    this.#started = performance.now() / 1000 - this.#at;
    this.#next = this.#notes.filter(([onset]) => onset < this.#at).length;
    this.#timer = setInterval(() => this.#advance(), 30);
    $("listen").ariaPressed = true;
    write("listen", "Pause");
    this.#advance();
  }

  #seek(time) {
    const playing = this.#timer;
    this.pause();
    this.#at = Math.max(0, Math.min(time, this.#length));
    if (playing && this.#at < this.#length) this.#play();
    this.#show();
  }

  #advance() {
    const at = (this.#at = Math.min(this.#length, performance.now() / 1000 - this.#started));
    this.#voices = this.#voices.filter(({ until }) => until > at);
    const ahead = document.hidden ? 1 + AHEAD_S : AHEAD_S; // a hidden tab's timers run once a second
    for (; this.#notes[this.#next]?.[0] < at + ahead; this.#next++) {
      const [onset, , pitch, velocity, until] = this.#notes[this.#next];
      if (until < at) continue;
      const end = strike(pitch, velocity, Math.max(0, onset - at));
      end(until - at);
      this.#voices.push({ end, until });
    }
    if (at >= this.#length) this.pause();
    this.#show();
  }

  // The first time on show, and how many seconds are.
  #window() {
    const span = Math.max(4, Math.min(SHOWN_S, this.#length + 0.5)) / (1 - MARGIN);
    return [Math.max(-MARGIN * span, Math.min(this.#at - span / 4, this.#length + 0.5 - span)), span];
  }

  #show() {
    $("position").value = this.#at;
    $("position").style.setProperty("--to", `${(100 * this.#at) / (this.#length || 1)}%`);
    write("clock", ($("position").ariaValueText = `${clock(this.#at)} / ${clock(this.#length)}`));
    const pen = fitted($("take-roll"));
    const { width, height } = pen.canvas;
    const [[from, span], [low, high]] = [this.#window(), this.#pitches];
    const lane = height / (high - low + 1);
    const [x, y] = [(time) => ((time - from) / span) * width, (pitch) => (high - pitch) * lane];
    pen.clearRect(0, 0, width, height);
    pen.fillStyle = "#0f1217";
    for (let pitch = low; pitch <= high; pitch++) if (!BLACKS.includes(pitch % 12)) pen.fillRect(0, y(pitch), width, lane - 0.5);
    for (const [onset, offset, pitch, velocity, until] of this.#notes) {
      if (until < from || onset > from + span) continue;
      pen.fillStyle = velocityColour(velocity);
      for (const [end, alpha] of [[until, 0.22], [offset, 1]]) {
        pen.globalAlpha = alpha;
        pen.beginPath();
        pen.roundRect(x(onset), y(pitch), Math.max(2, x(end) - x(onset) - 1), Math.max(2, lane - 1), lane / 5);
        pen.fill();
      }
    }
    pen.fillStyle = "#97a2b2";
    pen.font = `${0.8 * devicePixelRatio * parseFloat(getComputedStyle(pen.canvas).fontSize)}px system-ui, sans-serif`;
    for (let pitch = 12 * Math.ceil(low / 12); pitch < high - 2; pitch += 12) pen.fillText(noteName(pitch), 4, y(pitch) + lane);
    pen.fillStyle = "#e3e8ef";
    if (this.#at) pen.fillRect(x(this.#at), 0, devicePixelRatio, height);
  }
}
