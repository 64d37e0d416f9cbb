// The list of takes. It is fetched only while it is on show.

import { $, element, write } from "./dom.js";
import { address, requestJson } from "./link.js";
import { ask } from "./notices.js";
import { leaveTake, showTake, wireTake } from "./take.js";
import { clock, counted, sentence } from "./words.js";

const DAY = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short" });
const OLD_DAY = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short", year: "numeric" });
const TIME = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const REST_MS = 400; // between fetches, while the folder keeps changing

let state, takes, chosen, problem, version;
let [isOpen, fetching] = [false, false];
let shown = [];
let rows = new Map(); // by what each shows, so that a row is made only once

function facts({ date, length_s, notes }) {
  const when = new Date(1000 * date);
  const day = when.getFullYear() === new Date().getFullYear() ? `${DAY.format(when)} ${TIME.format(when)}` : OLD_DAY.format(when);
  if (notes === undefined) return `${day} · …`;
  return notes === null ? `${day} · cannot be read` : `${day} · ${clock(length_s)} · ${counted(notes, "note")}`;
}

function row(take) {
  const mark = [take.refined && "refined", take.has_sound && "♪"].filter(Boolean).join(" ");
  const parts = [element("b", take.name), element("i", mark), element("small", facts(take))];
  return element("li", "", { role: "option", title: take.name, onclick: () => chooseTake(take.name) }, ...parts);
}

function show() {
  if (!isOpen || !state) return;
  const wanted = $("search").value.trim().toLowerCase();
  shown = (takes ?? []).filter((take) => take.name.toLowerCase().includes(wanted));
  const keys = shown.map((take) => JSON.stringify(take));
  if (keys.join() !== [...rows.keys()].join()) {
    rows = new Map(keys.map((key, place) => [key, rows.get(key) ?? row(shown[place])]));
    $("take-list").replaceChildren(...rows.values());
  }
  const place = Math.max(0, shown.findIndex((take) => take.name === chosen));
  const [before, now] = [$("chosen-take"), $("take-list").children[place]];
  if (before !== now) {
    if (before) Object.assign(before, { id: "", ariaSelected: false });
    if (now) Object.assign(now, { id: "chosen-take", ariaSelected: true }).scrollIntoView({ block: "nearest" });
  }

  write("shelf-status", state.deleted ? `Deleted ${state.deleted}` : takes ? counted(takes.length, "take") : "");
  $("shelf-status").title = state.folder;
  $("undo").hidden = !state.deleted;
  const invitation = `No takes yet.\nPress Record, or drop a recording of up to ${state.largest_upload / 1e9} GB on this page.`;
  write("no-take", problem ?? (!takes ? "" : takes.length ? "No take has that in its name." : invitation));
  showTake(shown[place], state);
}

async function refresh() {
  if (!isOpen || !state || fetching || version === state.library) return;
  [fetching, version] = [true, state.library];
  try {
    [takes, problem] = [await requestJson(address("takes/")), undefined];
  } catch (error) {
    [takes, problem] = [undefined, sentence(error.message)];
  }
  show();
  await new Promise((resolve) => setTimeout(resolve, takes?.some((take) => take.notes === undefined) ? REST_MS : 0));
  fetching = false;
  refresh();
}

// It need not be in the list yet.
export function chooseTake(name) {
  chosen = name;
  if (shown.some((take) => take.name === name)) show();
  else $("search").value = "";
}

export function openLibrary(open) {
  [isOpen, version] = [open, undefined];
  if (!open) return leaveTake();
  show();
  refresh();
}

export function showLibrary(newState) {
  state = newState;
  if (version === state.library) show();
  refresh();
}

function neighbour(step) {
  const place = Math.max(0, shown.findIndex((take) => take.name === chosen));
  return shown[Math.max(0, Math.min(shown.length - 1, place + step))]?.name;
}

wireTake({
  async rename(name, to) {
    const { take } = await ask({ do: "rename", name, to });
    if (take && neighbour(0) === name) chooseTake(take);
    return Boolean(take);
  },
  async remove(name) {
    const next = [neighbour(1), neighbour(-1)].find((each) => each !== name);
    if (!(await ask({ do: "delete", name })).error) chosen = next;
  },
});
$("search").oninput = show;
$("undo").onclick = async () => chooseTake((await ask({ do: "undo" })).take);
$("take-list").setAttribute("aria-activedescendant", "chosen-take");
$("take-list").onkeydown = (event) => {
  const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity }[event.key];
  if (!step) return;
  event.preventDefault();
  chooseTake(neighbour(step));
};
