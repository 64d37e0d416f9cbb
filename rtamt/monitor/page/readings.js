// The panel of meters beside the stage.

import { $, write } from "./dom.js";
import { counted, signed } from "./words.js";

const ADVICE = {
  waiting: ["Waiting for a note"],
  good: ["Good level", "good"],
  quiet: ["Too quiet: move closer", "warn"],
  clipping: ["Clipping: turn it down", "bad"],
  silent: ["Silent: check the mic", "bad"],
  gated: ["Gate holds notes back", "warn"],
  failed: ["No input", "bad"],
};
const FALL_DB = 1.2; // in a frame
let level = -100;

const place = (id, name, share) => $(id).style.setProperty(name, `${100 * Math.max(0, Math.min(1, share))}%`);

export function showReadings(frame, state) {
  level = Math.max(frame.level_db, level - FALL_DB);
  place("meter", "--fill", 1 + level / 90);
  place("meter", "--mark", 1 + state.settings.gate_db / 90);
  $("meter").ariaValueNow = Math.round(Math.max(-90, Math.min(0, level)));
  write("input-name", `Input ${frame.channel}`);
  write("level", level < -90 ? "silent" : `${signed(Math.round(level))} dBFS`);
  write("advice", ...ADVICE[state.input_error ? "failed" : frame.gated ? "gated" : frame.advice]);
  $("meter").classList.toggle("gated", frame.gated);

  write("chord", frame.chord);
  $("chord").style.setProperty("--fit", 130 / Math.max(5, frame.chord.length)); // its size, in hundredths of the panel
  write("pedal-down", frame.pedal ? "Pedal" : "");

  const cents = Math.round(1200 * Math.log2(frame.a4_hz / 440));
  $("tuner").firstElementChild.hidden = !frame.a4_hz;
  place("tuner", "--mark", 0.5 + cents / 100);
  write("a4", frame.a4_hz ? `${frame.a4_hz.toFixed(1)} Hz` : "–");
  write("cents", frame.a4_hz ? `${signed(cents)} cents from 440 Hz` : "Play to measure");

  place("load", "--fill", frame.compute_ms / state.deadline_ms);
  place("load", "--mark", frame.worst_ms / state.deadline_ms);
  write("compute", `${frame.compute_ms.toFixed(1)} of ${state.deadline_ms.toFixed(0)} ms`);
  write("dropouts", counted(frame.dropouts, "dropout"), frame.dropouts ? "bad" : "");
}
