// Puts a form in front of each text box with `data-editor`. The box goes on holding the value as
// JSON, so sending, drafts and "was it changed?" need to know nothing of the form.

import { toast } from "./api.js";
import { isContainer, parse, tryParse } from "./json.js";
import { button, element, removeButton, tree } from "./tree.js";

const PREFERS_JSON = "goldtrace.prefers-json";
const MOST_CHARS_AS_FIELDS = 20_000;

function store(box, text) {
  box.value = text;
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

function valueEditor(box, asFields = !localStorage.getItem(PREFERS_JSON)) {
  const frame = box.closest(".editor");
  for (const part of frame.querySelectorAll(":scope > :not(label)")) part.remove();
  if (box.dataset.as !== "json") return;
  const value = box.value.length <= MOST_CHARS_AS_FIELDS ? tryParse(box.value) : undefined;
  box.hidden = asFields && isContainer(value);
  if (box.hidden) {
    const fields = tree(value, (changed) => store(box, JSON.stringify(changed, null, 2)), "the list");
    if (box.dataset.key) fields.querySelector("input, textarea")?.setAttribute("data-key", box.dataset.key);
    frame.append(fields);
  }
  const toggle = () => {
    const toFields = !box.hidden;
    if (toFields && !isContainer(tryParse(box.value))) return toast("Only a valid JSON object or list has fields.", "warn");
    if (toFields) localStorage.removeItem(PREFERS_JSON);
    else localStorage.setItem(PREFERS_JSON, "yes");
    valueEditor(box, toFields);
  };
  frame.append(button(box.hidden ? "Edit as JSON" : "Edit as fields", toggle, { className: "link switch" }));
}

// An empty box names no actions, which differs from a list of none.
function actionsEditor(box) {
  const actions = parse(box.value || box.dataset.done);
  const others = parse(box.dataset.others);
  const required = element("input", { type: "checkbox", checked: box.value !== "" });
  const hint = element("p", { className: "muted" });
  const list = element("div");
  const explain = () => {
    const meaning = actions.length ? "It must make these writes, and no others." : "It must write nothing.";
    hint.textContent = required.checked ? meaning : box.dataset.otherwise;
  };
  const save = (isRequired = true) => {
    required.checked = isRequired;
    explain();
    store(box, isRequired ? JSON.stringify(actions) : "");
  };
  required.oninput = () => save(required.checked);

  function card(action, place) {
    const name = element("input", { value: action.name, required: true, ariaLabel: "Tool", placeholder: "The tool's name", spellcheck: false });
    name.oninput = () => ((action.name = name.value.trim()), save());
    const remove = removeButton(`the action ${action.name}`, () => (actions.splice(place, 1), draw(), save()));
    const fields = tree(action.arguments ?? {}, (changed) => ((action.arguments = changed), save()), "arguments");
    return element("div", { className: "action" }, element("header", {}, name, remove), fields);
  }
  const draw = () => list.replaceChildren(...actions.map(card));

  const choices = [...others, { name: "", arguments: {} }];
  const titleOf = ({ name, arguments: given }) => (name ? `${name} ${JSON.stringify(given).slice(0, 50)}` : "Another tool");
  const adder = element("select", { ariaLabel: "Add an action" }, new Option("Add an action…", ""));
  adder.append(...choices.map((choice, place) => new Option(titleOf(choice), place)));
  adder.onchange = () => {
    actions.push(parse(JSON.stringify(choices[adder.value])));
    adder.value = "";
    draw();
    save();
    list.lastElementChild.querySelector("input").focus();
  };

  draw();
  explain();
  box.nextElementSibling?.remove();
  box.after(element("div", {}, element("label", { className: "check" }, required, "Require exactly these actions"), hint, list, adder));
  if (box.value) box.closest("details").open = true;
}

export function drawEditors(form) {
  for (const box of form.querySelectorAll("[data-editor]")) (box.dataset.editor === "actions" ? actionsEditor : valueEditor)(box);
}
