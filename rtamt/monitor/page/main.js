// Joins the engine's news to the page, and the page's buttons to the engine.

import { modelName, showSettings, wireControls } from "./controls.js";
import { $, write } from "./dom.js";
import { showLibrary, wireLibrary } from "./library.js";
import { Link } from "./link.js";
import { showReadings } from "./readings.js";
import { Stage } from "./stage.js";
import { Synth } from "./synth.js";

const LINK_TEXTS = { live: "Live", waiting: "No audio", stopped: "Engine stopped" };
const STALL_MS = 1500;
const FRESH_S = 0.25; // older notes are drawn, but not played

const stage = new Stage($("cqt"), $("roll"), $("keyboard"));
const synth = new Synth();
const link = new Link(receive, stopped);
let state, noticeTimer, stallTimer;

function showLink(status) {
  if (document.body.dataset.link === status) return;
  document.body.dataset.link = status;
  write("link", LINK_TEXTS[status]);
  for (const group of document.querySelectorAll("fieldset")) group.disabled = status === "stopped";
  if (status !== "live") synth.keepOnly({});
}

function stopped() {
  clearTimeout(stallTimer);
  state = undefined;
  stage.light({});
  for (const id of ["chord", "pedal-down"]) write(id, "");
  showLink("stopped");
}

function notify(text, className) {
  write("notice", text[0].toUpperCase() + text.slice(1), className);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => write("notice", ""), 5000);
}

function showState() {
  const route = `${state.device} → ${state.port ?? "no MIDI port"}`;
  write("route", `${modelName(state.settings.model)} on ${state.backend} · ${route}`);
  $("route").title = `${route}, at ${state.sample_rate} Hz`;
  $("mute").ariaPressed = state.muted;
  $("record").ariaPressed = state.recording_since_s !== null;
  if (state.recording_since_s === null) write("record", "Record");
  if (!link.busy) showSettings(state); // or a slider would jump back while it is dragged
  stage.showRange(state.settings.note_range);
  showLibrary(state);
}

function showFrame(frame, events) {
  showLink("live");
  clearTimeout(stallTimer);
  stallTimer = setTimeout(() => showLink("waiting"), STALL_MS);
  stage.add(frame, events);
  showReadings(frame, state);
  for (const [, time, pitch, velocity] of events) {
    if (velocity && !state.muted && frame.time_s - time < FRESH_S) synth.start(pitch, velocity, state.settings.transpose);
  }
  synth.keepOnly(state.muted ? {} : frame.sounding);
  if (state.recording_since_s !== null) {
    const seconds = Math.max(0, Math.floor(frame.time_s - state.recording_since_s));
    write("record", `Stop ${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`);
  }
}

function receive(news) {
  if (news.state) {
    if (!state) {
      stage.clear();
      showLink("waiting");
    }
    state = news.state;
    showState();
  }
  if (news.frame && state) showFrame(news.frame, news.events ?? []);
  if (news.reply?.error) notify(news.reply.error, "bad");
  if (news.reply?.notice) notify(news.reply.notice);
  if (news.stopped) stopped();
}

wireControls((settings) => link.ask({ do: "set", settings }));
wireLibrary((request) => link.ask(request));
$("synth").onclick = () => {
  $("synth").ariaPressed = synth.toggle();
  if (synth.on) notify("Use headphones: speakers would feed the microphone.");
};
$("mute").onclick = () => link.ask({ do: "mute", muted: !state.muted });
$("panic").onclick = () => link.ask({ do: "panic" });
$("record").onclick = () => link.ask({ do: state.recording_since_s === null ? "record" : "stop" });
$("keep").onclick = () => link.ask({ do: "keep" });
$("learn").onclick = () => {
  if ($("learn").ariaPressed === "true") return;
  $("learn").ariaPressed = true;
  write("learn", "Stay quiet…");
  // The engine judges its last seconds, so let the click itself die away first.
  setTimeout(() => {
    link.ask({ do: "learn" });
    $("learn").ariaPressed = null;
    write("learn", "Learn the room");
  }, 1000 * state.learning_s + 300);
};
