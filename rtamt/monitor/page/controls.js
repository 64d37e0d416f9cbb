// The settings' sliders and menus.

import { $, offer } from "./dom.js";
import { ask } from "./notices.js";
import { modelName, noteName, signed } from "./words.js";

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

const set = (settings) => ask({ do: "set", settings });

for (const id of Object.keys(SLIDERS)) {
  $(id).oninput = () => {
    const [lowest, highest] = [$("lowest").valueAsNumber, $("highest").valueAsNumber];
    if (id !== "lowest" && id !== "highest") set({ [id]: $(id).valueAsNumber });
    else {
      if (lowest > highest) $(id).value = id === "lowest" ? highest : lowest; // each end stops at the other
      set({ note_range: [$("lowest").valueAsNumber, $("highest").valueAsNumber] });
    }
    paint(id);
  };
  $(id).ondblclick = () => {
    $(id).value = SLIDERS[id].usual;
    $(id).oninput();
  };
}
offer("midi_channel", Array.from({ length: 16 }, (_, index) => [index + 1, index + 1]), 1);
$("midi_channel").onchange = () => set({ midi_channel: Number($("midi_channel").value) });
for (const id of ["model", "response"]) $(id).onchange = () => set({ [id]: $(id).value });
$("pedal").onchange = () => set({ pedal: $("pedal").value === "true" });

export function showSettings({ settings, models }) {
  offer("model", models.map((model) => [model, modelName(model)]), settings.model);
  const [lowest, highest] = settings.note_range;
  for (const control of $("controls").elements) {
    control.value = { ...settings, lowest, highest }[control.id];
    if (control.id in SLIDERS) paint(control.id);
  }
}
