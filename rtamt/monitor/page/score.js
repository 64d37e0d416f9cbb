// A take's engraved score, with its metre, key and tempo to correct.

import { $, offer } from "./dom.js";
import { request, takeAddress } from "./link.js";

const METRES = ["2/2", "3/2", "2/4", "3/4", "4/4", "5/4", "6/4", "3/8", "5/8", "6/8", "7/8", "9/8", "12/8"];
const KEYS = [
  ...["C", "C#", "Db", "D", "Eb", "E", "F", "F#", "Gb", "G", "Ab", "A", "Bb", "B", "Cb"].map((tonic) => `${tonic} major`),
  ...["C", "C#", "D", "D#", "Eb", "E", "F", "F#", "G", "G#", "Ab", "A", "A#", "Bb", "B"].map((tonic) => `${tonic} minor`),
];

let shownName;

const pretty = (text) => text.replace(/^([A-G])b/, "$1♭").replace("#", "♯");

function showChoice(id, values, given, used) {
  const guess = ["", given || !used ? "Guess" : `${pretty(used)} (guess)`];
  offer(id, [guess, ...[...new Set([...values, given ?? values[0]])].map((value) => [value, pretty(value)])], given ?? "");
}

function showNotation({ given, used }) {
  showChoice("score-meter", METRES, given.meter, used.meter);
  showChoice("score-key", KEYS, given.key, used.key);
  $("score-tempo").value = given.tempo_bpm ?? "";
  $("score-tempo").placeholder = used.tempo_bpm ? `${used.tempo_bpm} (guess)` : "Guess";
}

export async function showScore(name, signal) {
  if (name !== shownName) {
    shownName = undefined;
    $("score").hidden = true;
    showNotation({ given: {}, used: {} });
    for (const control of $("notation").elements) control.disabled = true; // until its corrections are known
  }
  try {
    const { body, headers } = await request(takeAddress(name, "svg"), { signal });
    URL.revokeObjectURL($("score").src);
    Object.assign($("score"), { src: URL.createObjectURL(body), hidden: false });
    showNotation(JSON.parse(headers.get("Rtamt-Score")));
    shownName = name;
  } finally {
    if (!signal.aborted) for (const control of $("notation").elements) control.disabled = false;
  }
}

export function wireScore(correct) {
  $("notation").onchange = () => {
    const tempo = $("score-tempo").value;
    correct({ meter: $("score-meter").value || null, key: $("score-key").value || null, tempo_bpm: tempo ? Number(tempo) : null });
  };
}
