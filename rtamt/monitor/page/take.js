// The take that is chosen: its name, its buttons, and which version of it is on show and how.

import { $, element, onSingleClick, segments, write } from "./dom.js";
import { request, requestJson, takeAddress } from "./link.js";
import { ask, notify } from "./notices.js";
import { Player } from "./player.js";
import { showScore, wireScore } from "./score.js";
import { sentence } from "./words.js";

const player = new Player();
const loads = { notes: {}, score: {} }; // for each: what it is of, and its status
let take;
let [version, shownAs] = ["", "roll"];

const fileName = () => take.name + (take.refined ? version : "");

function showStatus() {
  write("viewer-status", ...(loads[shownAs === "score" ? "score" : "notes"].status ?? [""]));
}

// Nothing is fetched twice, and a newer load takes the place of one that is under way.
async function load(kind, waiting, work) {
  const of = JSON.stringify([fileName(), take.stamp]);
  if (loads[kind].of === of) return;
  loads[kind].abort?.abort();
  const mine = (loads[kind] = { of, status: [waiting], abort: new AbortController() });
  try {
    mine.status = [(await work(fileName(), mine.abort.signal)) ?? ""];
  } catch (error) {
    mine.status = [sentence(error.message), "bad"];
  }
  showStatus();
}

function showVersion() {
  if (!take) return;
  load("notes", "Reading…", async (name, signal) => {
    player.open([]);
    const notes = await requestJson(takeAddress(name, "notes"), { signal });
    player.open(notes);
    return notes.length ? "" : "This take has no notes.";
  });
  if (shownAs === "score") load("score", "Engraving…", showScore);
  showStatus();
}

const chooseVersion = segments("versions", (value) => {
  version = value;
  showVersion();
});
segments("shown-as", (value) => {
  $("take").dataset.shown = shownAs = value;
  showVersion();
});

export function showTake(newTake, state) {
  const isAnother = newTake?.name !== take?.name;
  take = newTake;
  $("take").classList.toggle("empty", !take);
  if (!take) return leaveTake();
  if (isAnother) $("take-name").value = take.name;
  const doing = state.jobs.filter((job) => job.name === take.name && !job.notice && !job.error).map((job) => job.doing);
  const hasSound = take.held || take.has_sound;
  const gone = "Its sound was not kept, and is no longer in memory.";
  $("refine").disabled = !hasSound || doing.includes("Refining");
  $("refine").title = hasSound ? "Transcribe its sound again with the file model, which hears more. The live version is kept." : gone;
  $("keep-sound").disabled = !take.held || take.has_sound || doing.includes("Keeping the sound of");
  $("keep-sound").title = hasSound ? "Save its sound beside it. Otherwise the sound is gone when rtamt stops." : gone;
  write("keep-sound", take.has_sound ? "Sound kept" : "Keep sound");
  $("delete").disabled = $("take-name").readOnly = doing.length > 0;
  $("versions").hidden = !take.refined;
  $("get-sound").hidden = !take.has_sound;
  chooseVersion(isAnother ? "" : version);
}

export function leaveTake() {
  player.pause();
  for (const each of Object.values(loads)) if (each.status?.[1]) each.of = undefined; // what failed is tried again
}

async function download(suffix) {
  $("downloads").open = false;
  const name = suffix === "flac" ? take.name : fileName();
  if (suffix === "musicxml" || suffix === "pdf") notify(`Preparing the score of ${name}…`);
  try {
    const href = URL.createObjectURL((await request(takeAddress(name, suffix))).body);
    element("a", "", { href, download: `${name}.${suffix}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  } catch (error) {
    notify(error.message, "bad");
  }
}

export function wireTake({ rename, remove }) {
  $("take-name").onchange = async ({ target }) => {
    if (target.value.trim() === take.name || !(await rename(take.name, target.value))) target.value = take.name;
  };
  onSingleClick("delete", () => remove(take.name));
}

$("take-name").onkeydown = ({ key, target }) => {
  if (key === "Escape") target.value = take.name;
};
onSingleClick("refine", () => ask({ do: "refine", name: take.name }));
onSingleClick("keep-sound", () => ask({ do: "keep_sound", name: take.name }));
for (const button of $("downloads").querySelectorAll("button")) button.onclick = () => download(button.value);
addEventListener("click", ({ target }) => $("downloads").contains(target) || ($("downloads").open = false));
addEventListener("keydown", ({ key }) => key === "Escape" && ($("downloads").open = false));
wireScore(async (corrections) => {
  if ((await ask({ do: "correct_score", name: take.name, ...corrections })).error) return;
  loads.score.of = undefined;
  showVersion();
});
