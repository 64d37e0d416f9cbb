// Joins the engine's news to the views, and follows the engine through a stop and a restart.

import { showSettings } from "./controls.js";
import { $, onSingleClick, segments, write } from "./dom.js";
import { showJobs } from "./jobs.js";
import { chooseTake, openLibrary, showLibrary } from "./library.js";
import { link } from "./link.js";
import { ask, banner, notify } from "./notices.js";
import { showPresets } from "./presets.js";
import { showReadings } from "./readings.js";
import { followTouch, lookForDevices, showSetup } from "./setup.js";
import { Stage } from "./stage.js";
import { Synth } from "./synth.js";
import { clock, modelName } from "./words.js";

const LINK_TEXTS = { live: "Live", waiting: "No audio", failed: "No input", stopped: "Stopped", locked: "Locked", crowded: "Too many pages" };
const ABSENCES = {
  stopped: "rtamt is not running. Start it again, and this page carries on by itself.",
  locked: "This address lacks rtamt's secret. Open the whole address that rtamt printed when it started.",
  crowded: "rtamt is running, but eight pages are open already. Close one, and this page takes its place.",
};
const STALL_MS = 1500;
const FRESH_S = 0.4; // older notes are drawn, but not played

const stage = new Stage($("cqt"), $("roll"), $("keyboard"));
const synth = new Synth();
let state, stallTimer;
let wasMuted = false;

const showView = segments("views", (view) => {
  document.body.dataset.view = view;
  if (view === "setup" && state) lookForDevices();
  openLibrary(view === "takes");
});

function showLink(status) {
  if (document.body.dataset.link === status) return;
  document.body.dataset.link = status;
  write("link", LINK_TEXTS[status]);
  for (const group of document.querySelectorAll("fieldset")) group.disabled = status in ABSENCES;
  banner("link", ABSENCES[status], status === "stopped" ? "bad" : "");
  if (status !== "live") synth.keepOnly({});
}

function cutOff({ name }) {
  const dismiss = () => banner("cut");
  const show = () => {
    dismiss();
    chooseTake(name);
    showView("takes");
  };
  banner("cut", `The stop ended your recording. It is saved as ${name}.`, "", { "Show it": show, Dismiss: dismiss });
}

function disconnected(why) {
  clearTimeout(stallTimer);
  showLink(why);
  if (!state) return;
  if (state.recording) cutOff(state.recording);
  wasMuted = state.muted;
  state = undefined;
  stage.light({});
  for (const id of ["chord", "pedal-down", "advice"]) write(id, "");
  for (const key of ["input", "port", "folder"]) banner(key);
  showRecording();
  for (const show of [showSetup, showPresets, showJobs]) show(undefined);
}

async function connected() {
  stage.clear();
  showLink("waiting");
  if (document.body.dataset.view === "setup") lookForDevices();
  if (wasMuted && !state.muted && !(await link.ask({ do: "mute", muted: true })).error) {
    notify("rtamt has started again, and is muted as it was before.");
  }
}

function showRecording(now_s) {
  $("record").ariaPressed = Boolean(state?.recording);
  if (!state?.recording) write("record", "Record");
  else if (now_s !== undefined || $("record").textContent === "Record") write("record", `Stop ${clock(now_s - state.recording.since_s || 0)}`);
}

function showState() {
  const route = `${state.input_error ? "" : `${state.device} `}→ ${state.port?.description ?? "no MIDI port"}`;
  write("route", route);
  $("route").title = `${route}. ${modelName(state.settings.model)} on the ${state.backend}, at ${state.sample_rate} Hz.`;
  $("mute").ariaPressed = state.muted;
  write("mute", state.muted ? "Muted" : "Mute");
  write("muted", state.muted ? "Muted: no notes reach the MIDI port" : "");
  const setUp = { "Set up": () => showView("setup") };
  const goWithout = () => ask({ do: "port", name: null, use_port: false });
  banner("input", state.input_error, "bad", setUp);
  banner("port", state.port_error && `No notes are sent, because ${state.port_error}`, "", { ...setUp, "Go without": goWithout });
  banner("folder", state.folder_warning, "", { Dismiss: () => ask({ do: "dismiss_warning" }) });
  showRecording();
  if (!link.busy) showSettings(state); // or a slider would jump back while it is dragged
  stage.showRange(state.settings.note_range);
  for (const show of [showSetup, showPresets, showJobs, showLibrary]) show(state);
}

function showFrame(frame, events) {
  showLink(state.input_error ? "failed" : "live");
  clearTimeout(stallTimer);
  stallTimer = setTimeout(() => showLink("waiting"), STALL_MS);
  stage.add(frame, events);
  showReadings(frame, state);
  followTouch(frame, events);
  for (const [, time, pitch, velocity] of events) {
    if (velocity && !state.muted && frame.time_s - time < FRESH_S) synth.start(pitch, velocity, state.settings.transpose);
  }
  synth.keepOnly(state.muted ? {} : frame.sounding);
  showRecording(frame.time_s);
}

function receive(news) {
  if (news.state) {
    const first = !state;
    state = news.state;
    if (first) connected();
    showState();
  }
  if (news.frame && state) showFrame(news.frame, news.events ?? []);
  if (news.stopped) disconnected("stopped");
}

async function makeTake(action) {
  const { take } = await ask({ do: action });
  if (take) chooseTake(take);
}

$("synth").onclick = () => {
  $("synth").ariaPressed = synth.toggle();
  if (synth.on) notify("Use headphones: speakers would feed the microphone.");
};
$("mute").onclick = () => ask({ do: "mute", muted: !state.muted });
$("panic").onclick = () => ask({ do: "panic" });
onSingleClick("record", () => makeTake(state.recording ? "stop" : "record"));
onSingleClick("keep", () => makeTake("keep"));
addEventListener("take-added", ({ detail: name }) => chooseTake(name));
addEventListener("drop", (event) => event.dataTransfer.files.length && showView("takes"));
link.connect(receive, disconnected);
