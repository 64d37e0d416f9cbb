// Every name and message reaches the page through these, and so only ever as text.

export const $ = (id) => document.getElementById(id);

export function write(id, text, className = "") {
  if ($(id).textContent !== text) $(id).textContent = text;
  if ($(id).className !== className) $(id).className = className;
}

export function element(tag, textContent, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent }, properties);
}

// Only when the items have changed, so that the keyboard's focus stays where it is.
export function fill(id, items, make) {
  if ($(id).dataset.items === JSON.stringify(items)) return;
  $(id).dataset.items = JSON.stringify(items);
  $(id).replaceChildren(...items.map(make));
}

export const signed = (value, digits = 0) => (value > 0 ? "+" : value < 0 ? "−" : "") + Math.abs(value).toFixed(digits);
