// Edits a JSON value as a form, with a field for each text, number and switch in it.

import { isContainer, isNumber, tryParse } from "./json.js";

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function button(text, onclick, properties = {}) {
  return element("button", { type: "button", className: "link", onclick, ...properties }, text);
}

export const removeButton = (what, onclick) => button("×", onclick, { className: "remove", ariaLabel: `Remove ${what}`, title: "Remove" });

// `write` is called with the whole new value after each change.
export function tree(value, write, name = "value") {
  if (!isContainer(value)) return leaf(value, write, name);
  const isList = Array.isArray(value);
  const entries = Object.entries(value).map(([key, held]) => ({ key, held }));
  const box = element("div", { className: "tree" });
  const save = () => write(isList ? entries.map(({ held }) => held) : Object.fromEntries(entries.map(({ key, held }) => [key, held])));

  function row(entry, place) {
    const title = isList ? `${name} ${place + 1}` : entry.key;
    const editor = tree(entry.held, (held) => ((entry.held = held), save()), title);
    const remove = removeButton(title, () => (entries.splice(place, 1), draw(), save()));
    const label = element("span", {}, isList ? `${place + 1}.` : entry.key);
    return element("div", { className: isContainer(entry.held) ? "branch" : "leaf" }, label, editor, remove);
  }

  function add(entry) {
    entries.push(entry);
    draw();
    save();
    box.children[entries.length - 1].querySelector("input, textarea")?.focus();
  }

  function askForName({ target }) {
    const input = element("input", { placeholder: "The new field's name", ariaLabel: "The new field's name" });
    input.onblur = () => {
      input.onblur = null;
      const key = input.value.trim();
      if (key && !entries.some((entry) => entry.key === key)) add({ key, held: null });
      else draw();
    };
    target.replaceWith(input);
    input.focus();
  }

  function draw() {
    const adder = isList
      ? button(`Add to ${name}`, () => add({ held: blank(entries.at(-1)?.held ?? value[0] ?? null) }))
      : button("Add a field", askForName);
    box.replaceChildren(...entries.map(row), adder);
  }

  draw();
  return box;
}

// A text stays text and a number a number. A field that was null takes the type of what is typed.
function leaf(value, write, name) {
  if (typeof value === "boolean") {
    return element("input", { type: "checkbox", checked: value, ariaLabel: name, oninput: ({ target }) => write(target.checked) });
  }
  if (typeof value === "string") {
    return element("textarea", { rows: 1, value, dir: "auto", ariaLabel: name, oninput: ({ target }) => write(target.value) });
  }
  const input = element("input", { value: value?.rawJSON ?? "", placeholder: value === null ? "null" : "", ariaLabel: name });
  input.oninput = () => {
    const typed = tryParse(input.value);
    if (value === null) return write(typed !== undefined ? typed : input.value || null);
    input.setCustomValidity(isNumber(typed) ? "" : "Give a number, such as 41.5.");
    if (isNumber(typed)) write(typed);
  };
  return input;
}

function blank(like) {
  if (Array.isArray(like)) return like.slice(0, 1).map(blank);
  if (isContainer(like)) return Object.fromEntries(Object.entries(like).map(([key, held]) => [key, blank(held)]));
  return isNumber(like) ? JSON.rawJSON("0") : ({ string: "", boolean: false }[typeof like] ?? null);
}
