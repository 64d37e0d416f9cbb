// The settings' sliders and menus.

import { $, element, fill, signed } from "./dom.js";

const NAMES = ["C", "C♯", "D", "D♯", "E", "F", "F♯", "G", "G♯", "A", "A♯", "B"];
export const noteName = (pitch) => NAMES[pitch % 12] + (Math.floor(pitch / 12) - 1);

// How each value reads, and the value from which its track is coloured. A double click goes back to the usual one.
const SLIDERS = {
  gain_db: { text: (value) => `${signed(value)} dB`, usual: 0 },
  gate_db: { text: (value) => (value <= -90 ? "off" : `${signed(value)} dB`), usual: -90 },
  sensitivity: { text: (value) => value.toFixed(2), usual: 0.5 },
  tuning_hz: { text: (value) => `${value.toFixed(1)} Hz`, usual: 440 },
  lowest: { text: noteName, usual: 21 },
  highest: { text: noteName, usual: 108 },
  transpose: { text: signed, usual: 0 },
  velocity_curve: { text: (value) => signed(value, 2), usual: 0 },
};

function paint(id) {
  const slider = $(id);
  const { text, usual } = SLIDERS[id];
  const [from, to] = [usual, slider.valueAsNumber].sort((a, b) => a - b).map((value) => (100 * (value - slider.min)) / (slider.max - slider.min));
  slider.ariaValueText = slider.previousElementSibling.textContent = text(slider.valueAsNumber);
  slider.style.setProperty("--from", `${from}%`);
  slider.style.setProperty("--to", `${to}%`);
}

export function wireControls(set) {
  for (const id of Object.keys(SLIDERS)) {
    $(id).oninput = () => {
      if (id === "lowest" || id === "highest") {
        const other = id === "lowest" ? "highest" : "lowest";
        if ($("lowest").valueAsNumber > $("highest").valueAsNumber) $(other).value = $(id).value;
        paint(other);
        set({ note_range: [$("lowest").valueAsNumber, $("highest").valueAsNumber] });
      } else set({ [id]: $(id).valueAsNumber });
      paint(id);
    };
    $(id).ondblclick = () => {
      $(id).value = SLIDERS[id].usual;
      $(id).oninput();
    };
  }
  fill("midi_channel", Array.from({ length: 16 }, (_, index) => index + 1), (channel) => element("option", channel));
  $("midi_channel").onchange = () => set({ midi_channel: Number($("midi_channel").value) });
  for (const id of ["model", "response"]) $(id).onchange = () => set({ [id]: $(id).value });
  $("pedal").onchange = () => set({ pedal: $("pedal").value === "true" });
}

export const modelName = (model) => (/[\\/]/.test(model) ? model.split(/[\\/]/).at(-1) : model.toUpperCase());

export function showSettings({ settings, models }) {
  fill("model", models, (model) => element("option", modelName(model), { value: model }));
  const { note_range: [lowest, highest], ...rest } = settings;
  for (const [id, value] of Object.entries({ ...rest, lowest, highest })) {
    $(id).value = value;
    if (id in SLIDERS) paint(id);
  }
}
