// The dialog of presets. It stays open until what was asked for is done.

import { $, element, fill, write } from "./dom.js";
import { link, NOT_RUNNING } from "./link.js";
import { report } from "./notices.js";
import { sentence } from "./words.js";

let state, problem;

async function act(action, name) {
  const reply = await link.ask({ do: `${action}_preset`, name });
  problem = reply.error;
  showPresets(state);
  if (reply.notice) {
    $("preset-dialog").close();
    report(reply);
  }
}

function row(name) {
  const button = (text, onclick, className = "") => element("button", text, { type: "button", ariaLabel: `${text}: ${name}`, onclick, className });
  const remove = () => confirm(`Delete the preset ${name}?`) && act("delete", name);
  return element("li", "", {}, element("span", name), button("Load", () => act("load", name)), button("Delete", remove, "danger"));
}

export function showPresets(newState) {
  if (newState && !state) problem = undefined;
  state = newState;
  if (state) fill("preset-list", state.presets, row);
  const error = state ? (state.presets_error ?? problem) : NOT_RUNNING.replace("nothing was done", "nothing can be saved");
  if (error) write("preset-status", sentence(error), "bad");
  else write("preset-status", "A preset holds the settings of the Play view, and your touch.");
}

$("presets").onclick = () => {
  [problem, $("preset-name").value] = [undefined, ""];
  showPresets(state);
  $("preset-dialog").showModal();
};
$("preset-close").onclick = () => $("preset-dialog").close();
$("preset-form").onsubmit = (event) => {
  event.preventDefault();
  const name = $("preset-name").value.trim();
  if (!state?.presets.includes(name) || confirm(`Replace the preset ${name}?`)) act("save", name);
};
