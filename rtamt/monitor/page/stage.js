// The CQT, the piano roll and the keyboard. Pitch runs across all three alike, and time rises from the bottom.

import { fitted } from "./dom.js";

const LOWEST = 21;
const KEYS = 88;
const SHOWN_S = 6;
const ROWS = 200;
const WHITES = [0, 2, 4, 5, 7, 9, 11];
const RANGE_HALF_DB = 100;

export const velocityColour = (velocity) => `hsl(${Math.max(0, Math.min(215, 290 - 2.7 * velocity))} 85% 60%)`;

const HEAT = Array.from({ length: 256 }, (_, level) => {
  const stops = [[7, 9, 12], [18, 30, 66], [30, 104, 140], [79, 209, 197], [250, 250, 210]];
  const place = (level / 256) * (stops.length - 1);
  const [low, high] = stops.slice(Math.floor(place));
  return [...low.map((value, colour) => value + (high[colour] - value) * (place % 1)), 255];
});

export class Stage {
  #keys = new Map();
  #notes = [];
  #rows = new ImageData(3 * KEYS, ROWS);
  #sheet = Object.assign(document.createElement("canvas"), { width: 3 * KEYS, height: ROWS });
  #row = 0;
  #top = 0;
  #time = 0;
  #arrived = 0;

  constructor(cqt, roll, keyboard) {
    for (let pitch = LOWEST; pitch < LOWEST + KEYS; pitch++) {
      const key = keyboard.appendChild(document.createElement("div"));
      const white = WHITES.indexOf(pitch % 12);
      const [left, width] = white < 0 ? [pitch, 1] : [pitch - (pitch % 12) + (white * 12) / 7, 12 / 7];
      key.dataset.pitch = pitch;
      key.className = white < 0 ? "black" : "";
      Object.assign(key.style, { left: `${((left - LOWEST) / KEYS) * 100}%`, width: `${(width / KEYS) * 100}%` });
      this.#keys.set(pitch, key);
    }
    const draw = () => {
      const since = (performance.now() - this.#arrived) / 1000;
      if (roll.clientWidth && (since < 1 || roll.width !== Math.round(roll.clientWidth * devicePixelRatio))) {
        const now = this.#time + Math.min(since, 0.06); // between frames, the picture glides on
        this.#drawSpectrum(fitted(cqt), now);
        this.#drawRoll(fitted(roll), now);
      }
      requestAnimationFrame(draw);
    };
    draw();
  }

  showRange([lowest, highest]) {
    for (const [pitch, key] of this.#keys) key.classList.toggle("outside", pitch < lowest || pitch > highest);
  }

  light(sounding) {
    for (const [pitch, key] of this.#keys) {
      key.classList.toggle("lit", pitch in sounding);
      key.style.setProperty("--lit", pitch in sounding ? velocityColour(sounding[pitch]) : "");
    }
  }

  clear() {
    this.#notes = [];
    this.#rows.data.fill(0);
    this.#row = this.#top = 0;
  }

  add(frame, events) {
    [this.#time, this.#arrived] = [frame.time_s, performance.now()];
    for (const [, time, pitch, velocity] of events) {
      for (const note of this.#notes) if (note.pitch === pitch) note.end ??= time;
      if (velocity) this.#notes.push({ pitch, velocity, start: time });
    }
    for (const note of this.#notes) if (!(note.pitch in frame.sounding)) note.end ??= frame.time_s;
    this.#notes = this.#notes.filter((note) => (note.end ?? Infinity) > frame.time_s - SHOWN_S);
    this.light(frame.sounding);
    this.#addSpectrum(Uint8Array.from(atob(frame.spectrum), (letter) => letter.charCodeAt(0)));
  }

  #addSpectrum(levels) {
    const row = Math.round((this.#time / SHOWN_S) * ROWS);
    const steps = Math.max(0, Math.min(ROWS, row - this.#row));
    this.#row = row;
    this.#top = Math.max(120, this.#top - 0.1, ...levels); // the scale follows the loudest recent sound
    const { data } = this.#rows;
    const line = 4 * 3 * KEYS;
    data.copyWithin(0, steps * line);
    data.fill(0, (ROWS - steps) * line); // frames that were missed stay dark
    for (let bin = 0; bin < 3 * KEYS; bin++) {
      const share = Math.max(0, 1 - (this.#top - (levels[bin] ?? 0)) / RANGE_HALF_DB);
      const colour = HEAT[Math.round(255 * share ** 1.6)];
      for (let back = 1; back <= (steps < 4 ? Math.max(1, steps) : 1); back++) data.set(colour, (ROWS - back) * line + 4 * bin);
    }
    this.#sheet.getContext("2d").putImageData(this.#rows, 0, 0);
  }

  #drawSpectrum(pen, now) {
    const { width, height } = pen.canvas;
    pen.clearRect(0, 0, width, height);
    pen.drawImage(this.#sheet, 0, ((this.#row + 2) / ROWS - now / SHOWN_S) * height, width, height);
  }

  #drawRoll(pen, now) {
    const { width, height } = pen.canvas;
    const lane = width / KEYS;
    const y = (time) => height * (1 - (now - time) / SHOWN_S);
    pen.clearRect(0, 0, width, height);
    pen.fillStyle = "#1a1f28";
    for (let pitch = 24; pitch <= 108; pitch += 12) pen.fillRect(Math.round((pitch - LOWEST) * lane), 0, 1, height);
    for (const { pitch, velocity, start, end } of this.#notes) {
      pen.fillStyle = velocityColour(velocity);
      pen.beginPath();
      pen.roundRect((pitch - LOWEST) * lane + 0.5, y(start), lane - 1, Math.max(2, y(end ?? now) - y(start) - 1), lane / 4);
      pen.fill();
    }
  }
}
