// How numbers, notes and the engine's messages read.

const NAMES = ["C", "C♯", "D", "D♯", "E", "F", "F♯", "G", "G♯", "A", "A♯", "B"];

export const noteName = (pitch) => NAMES[pitch % 12] + (Math.floor(pitch / 12) - 1);
export const modelName = (model) => (/[\\/]/.test(model) ? model.split(/[\\/]/).at(-1) : model.toUpperCase());
export const signed = (value, digits = 0) => (value > 0 ? "+" : value < 0 ? "−" : "") + Math.abs(value).toFixed(digits);
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function clock(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const padded = (value) => String(value).padStart(2, "0");
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(whole % 60)}`;
}

// The engine's errors are written for a terminal. Names, rtamt's own too, keep their case.
export function sentence(text) {
  const opening = /^(?!rtamt)[a-z]+ /.test(text) ? text[0].toUpperCase() : text[0];
  return opening + text.slice(1) + (/[.…]$/.test(text) ? "" : ".");
}
