// Every name and message reaches the page through these, and so only ever as text.

export const $ = (id) => document.getElementById(id);

export function write(id, text, className = "") {
  if ($(id).textContent !== text) $(id).textContent = text;
  if ($(id).className !== className) $(id).className = className;
}

export function element(tag, textContent, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), { textContent }, properties);
  made.append(...children);
  return made;
}

// Only when the items have changed, so that the keyboard's focus stays where it is.
const filled = new Map();
export function fill(id, items, make) {
  if (filled.get(id) === JSON.stringify(items)) return;
  filled.set(id, JSON.stringify(items));
  $(id).replaceChildren(...items.map(make));
}

// A menu, from [value, text] pairs.
export function offer(id, choices, chosen) {
  fill(id, choices, ([value, text]) => element("option", text, { value }));
  $(id).value = chosen;
}

// A row of buttons of which one is pressed. Returns the function that presses one, by its value.
export function segments(id, onChoice) {
  const choose = (value) => {
    for (const button of $(id).children) button.ariaPressed = button.value === value;
    onChoice(value);
  };
  for (const button of $(id).children) button.onclick = () => choose(button.value);
  return choose;
}

// The second click of a double click does nothing.
export function onSingleClick(id, action) {
  $(id).onclick = (event) => event.detail > 1 || action();
}

export function fitted(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  return canvas.getContext("2d");
}
