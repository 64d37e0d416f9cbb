// Long work on takes: recordings that are dropped on the page, and the progress of every job.

import { $, write } from "./dom.js";
import { address, NOT_RUNNING, request } from "./link.js";
import { ask, banner, notify, report } from "./notices.js";

let state, running;
let ended; // the numbers of the jobs whose end is old news
let uploads = Promise.resolve();

const limit = () => `${state.largest_upload / 1e9} GB`;

function failed(text) {
  banner("job", text, "bad", { Dismiss: () => banner("job") });
}

export function showJobs(newState) {
  state = newState;
  const jobs = state?.jobs ?? [];
  const over = jobs.filter(({ notice, error }) => notice || error);
  for (const job of over.filter(({ number }) => ended && !ended.has(number))) {
    if (job.error) failed(job.error);
    else report(job);
    if (job.doing === "Transcribing" && !job.error && !job.cancelled) dispatchEvent(new CustomEvent("take-added", { detail: job.name }));
  }
  ended = state && new Set(over.map(({ number }) => number));
  const waiting = jobs.filter((job) => !over.includes(job));
  running = waiting[0];
  $("job").hidden = !running;
  if (!running) return;
  write("job-text", `${running.doing} ${running.name}${waiting.length > 1 ? `, then ${waiting.length - 1} more` : ""}`);
  if (running.share) $("job-share").value = running.share;
  else $("job-share").removeAttribute("value");
}

async function upload(file) {
  if (!state) return failed(NOT_RUNNING);
  if (file.size > state.largest_upload) return failed(`The file ${file.name} is over the limit of ${limit()}. Use "rtamt transcribe" for it.`);
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    return failed(`The browser cannot read ${file.name}. If it is a folder, drop the files that are in it.`);
  }
  await request(address("takes/", { name: file.name }), { method: "POST", body: file }).catch((error) => failed(error.message));
}

// One at a time, so that the engine holds a copy of only one.
function add(files) {
  banner("job");
  if (files.length > 1) notify(`Keep this page open until all ${files.length} are in.`);
  for (const file of files) uploads = uploads.then(() => upload(file));
}

$("cancel").onclick = () => ask({ do: "cancel", job: running.number });
$("add").onclick = () => $("chosen").click();
$("chosen").onchange = () => {
  add([...$("chosen").files]);
  $("chosen").value = "";
};
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  $("drop").hidden = !state;
  if (state) write("drop", `Drop a recording of up to ${limit()} to transcribe it`);
});
addEventListener("dragleave", (event) => event.relatedTarget || ($("drop").hidden = true));
addEventListener("drop", (event) => {
  $("drop").hidden = true;
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  add([...event.dataTransfer.files]);
});
