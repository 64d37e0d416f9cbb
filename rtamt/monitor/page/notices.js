// What the page tells the player: notices that fade, and banners that stay while their cause does.

import { element, fill, write } from "./dom.js";
import { link } from "./link.js";
import { sentence } from "./words.js";

const banners = new Map();
let timer;

export function notify(text, className) {
  write("notice", sentence(text), className);
  clearTimeout(timer);
  timer = setTimeout(() => write("notice", ""), 2500 + 50 * text.length);
}

export function report({ error, notice }) {
  if (error) notify(error, "bad");
  else if (notice) notify(notice);
}

// Ask the engine, and show what it says.
export async function ask(message) {
  const reply = await link.ask(message);
  report(reply);
  return reply;
}

// With no text, the banner goes. Its actions are functions, by the text of their buttons.
export function banner(key, text, className = "", actions = {}) {
  if (text) banners.set(key, { text: sentence(text), className, actions });
  else banners.delete(key);
  fill("banners", [...banners.values()].map((each) => ({ ...each, buttons: Object.keys(each.actions) })), (each) => {
    const buttons = Object.entries(each.actions).map(([label, onclick]) => element("button", label, { className: "plain", onclick }));
    return element("li", "", { className: each.className }, element("span", each.text), ...buttons);
  });
}
