// The Set up view: the input, the MIDI port, and learning the room and the player's touch.

import { $, offer, write } from "./dom.js";
import { address, link, requestJson } from "./link.js";
import { ask } from "./notices.js";
import { sentence, signed } from "./words.js";

const PAUSE_S = 1.5; // that ends the soft or the loud playing
const ENOUGH_STRIKES = 40; // which end it without a pause
const [VIRTUAL, NO_PORT] = ["virtual", "none"];

let state, lesson, now_s;
let devices = { inputs: [], ports: [] };
const said = {}; // by hint: the [text, className] of what was last done there

function hint(id, usual) {
  write(`${id}-hint`, ...(said[id] ?? [usual]));
}

function say(id, text, className) {
  said[id] = text ? [sentence(text), className] : undefined;
  showSetup(state);
}

// The hint says that it is under way, and then why it failed, or else what the engine said.
async function change(id, doing, message) {
  say(id, doing, "asking");
  const { error, notice } = await link.ask(message);
  say(id, error ?? notice, error ? "bad" : "");
}

export async function lookForDevices() {
  if (!lesson) for (const id of ["room", "touch"]) say(id); // the settings may have changed since
  $("look").disabled = true;
  say("input", "Looking for devices…");
  try {
    devices = await requestJson(address("devices"));
    say("input", devices.inputs_error, "bad");
    say("port", devices.ports_error, "bad");
  } catch (error) {
    say("input", error.message, "bad");
  }
  $("look").disabled = false;
}

function showDevices() {
  const failed = Boolean(state.input_error);
  const inputs = [...new Set([...devices.inputs, ...(failed ? [] : [state.device])])].map((name) => [name, name]);
  offer("device", failed ? [["", "Choose an input"], ...inputs] : inputs, failed ? "" : state.device);
  const channels = Array.from({ length: state.channels }, (_, index) => [index + 1, `Channel ${index + 1}`]);
  offer("channel", [["", "Automatic"], ...channels], state.channel ?? "");

  const name = state.port?.name;
  const ports = [...new Set([...devices.ports, ...(name ? [name] : [])])].map((each) => [`:${each}`, each]);
  offer("port", [[VIRTUAL, "A new port named rtamt"], ...ports, [NO_PORT, "No port"]], name ? `:${name}` : state.port ? VIRTUAL : NO_PORT);
}

export function showSetup(newState) {
  state = newState;
  if (!state) {
    for (const id of Object.keys(said)) delete said[id];
    return showLesson(undefined);
  }
  if (!link.busy) showDevices();
  const { gate_db, touch_db } = state.settings;
  hint("input", state.input_error ? "Plug it in, and look again." : `Open at ${state.sample_rate / 1000} kHz. Play a little, and the meter judges the level.`);
  hint("port", state.port?.name ? `Notes go to ${state.port.name}.` : state.port ? "In your DAW or synth, pick the MIDI input named rtamt." : "No notes leave rtamt. Takes are still made.");
  hint("room", gate_db > -90 ? `The gate is at ${signed(gate_db)} dBFS. Anything quieter starts no note.` : "Three seconds of quiet set a gate, which keeps the room's noise out.");
  hint("touch", touch_db ? "Velocity has a fixed scale. Learn it again if the microphone moves." : "Velocity follows your recent playing. Learn your touch to fix its scale.");
  $("forget").hidden = !touch_db || Boolean(lesson);
}

function showLesson(newLesson) {
  lesson = newLesson;
  $("touch").ariaPressed = Boolean(lesson);
  write("touch", lesson ? "Cancel" : "Learn my touch");
}

// Soft playing and then loud, each ended by a pause, so that the hands can stay on the keys.
export function followTouch(frame, events) {
  now_s = frame.time_s;
  if (!lesson) return;
  const from_s = lesson.loud_from_s ?? lesson.soft_from_s;
  lesson.strikes.push(...events.filter(([, time, , velocity]) => velocity && time >= from_s).map(([, time]) => time));
  const { length: count } = lesson.strikes;
  const isLoud = "loud_from_s" in lesson;
  if (count < state.least_strikes) {
    say("touch", `${isLoud ? "Now play loudly" : "Play softly"}, around the keyboard: ${count} of ${state.least_strikes} notes.`, "asking");
  } else if (count < ENOUGH_STRIKES && now_s - lesson.strikes.at(-1) < PAUSE_S) {
    say("touch", "That is enough. Stop for a moment.", "asking");
  } else if (!isLoud) {
    Object.assign(lesson, { loud_from_s: now_s, strikes: [] });
  } else {
    const { soft_from_s, loud_from_s } = lesson;
    showLesson(undefined);
    change("touch", "Learning…", { do: "learn_touch", soft_from_s, loud_from_s });
  }
}

$("look").onclick = lookForDevices;
$("device").onchange = ({ target: { value: name } }) => name && change("input", `Opening ${name}…`, { do: "input", name });
$("channel").onchange = ({ target: { value } }) => change("input", "Changing the channel…", { do: "channel", channel: Number(value) || null });
$("port").onchange = ({ target: { value } }) => {
  change("port", "Changing the port…", { do: "port", name: value.startsWith(":") ? value.slice(1) : null, use_port: value !== NO_PORT });
};
$("learn").onclick = () => {
  if ($("learn").ariaPressed === "true") return;
  $("learn").ariaPressed = true;
  say("room", "Stay quiet…", "asking");
  // The engine judges its last seconds, so let the click itself die away first.
  setTimeout(async () => {
    await change("room", "Stay quiet…", { do: "learn" });
    $("learn").ariaPressed = false;
  }, 1000 * state.learning_s + 300);
};
$("touch").onclick = () => {
  showLesson(lesson ? undefined : { soft_from_s: now_s ?? 0, strikes: [] });
  say("touch");
};
$("forget").onclick = async () => {
  await ask({ do: "set", settings: { touch_db: null } });
  say("touch");
};
