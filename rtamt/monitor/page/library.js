// The two dialogs: presets, and takes.

import { $, element, fill, write } from "./dom.js";

const FORMATS = { mid: "MIDI", musicxml: "MusicXML", pdf: "Score PDF" };
let presets = [];
let request;

function row(name, buttons) {
  const item = element("li", "");
  item.append(element("span", name), ...buttons.map(([text, onclick]) => element("button", text, { onclick, ariaLabel: `${text}: ${name}` })));
  return item;
}

async function download(name) {
  write("take-status", `Preparing ${name}`);
  try {
    const response = await fetch(`takes/${name}`);
    if (!response.ok) throw new Error(await response.text());
    const href = URL.createObjectURL(await response.blob());
    element("a", "", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
    write("take-status", "");
  } catch (error) {
    write("take-status", `No download: ${error.message}`);
  }
}

export function wireLibrary(ask) {
  request = (message) => {
    ask(message);
    $("preset-dialog").close();
  };
  $("presets").onclick = () => $("preset-dialog").showModal();
  $("takes").onclick = () => $("take-dialog").showModal();
  for (const button of document.querySelectorAll(".close")) button.onclick = () => button.closest("dialog").close();
  $("preset-save").onclick = () => {
    const name = $("preset-name").value.trim();
    if (!presets.includes(name) || confirm(`Replace the preset ${name}?`)) request({ do: "save_preset", name });
  };
  $("preset-name").onkeyup = (event) => event.key === "Enter" && $("preset-name").value && $("preset-save").click();
}

export function showLibrary(state) {
  presets = state.presets;
  fill("preset-list", presets, (name) => row(name, [["Load", () => request({ do: "load_preset", name })]]));
  const stems = state.takes.map((name) => name.replace(/\.mid$/, "")).reverse();
  fill("take-list", stems, (stem) => row(stem, Object.entries(FORMATS).map(([suffix, text]) => [text, () => download(`${stem}.${suffix}`)])));
  $("takes").disabled = !stems.length;
  write("takes", stems.length ? `Takes (${stems.length})…` : "Takes…");
}
