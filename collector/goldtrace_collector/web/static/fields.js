// Reads a form's fields. `data-as` on a field says how: json, text, auto (either of those) or list.

import { looksBroken, parse, tryParse } from "./json.js";

export const asList = (text) => text.split(",").map((item) => item.trim()).filter(Boolean);

export function isChanged(field) {
  if (field.type === "checkbox") return field.checked !== field.defaultChecked;
  if (field.tagName === "SELECT") return field.selectedIndex !== Math.max([...field.options].findIndex((option) => option.defaultSelected), 0);
  // A text box turns every line ending into a line feed.
  const [now, before] = [field.value, field.defaultValue.replace(/\r\n?/g, "\n")];
  if (now === before || field.dataset.as !== "json") return now !== before;
  const value = tryParse(now);
  return value === undefined || JSON.stringify(value) !== JSON.stringify(tryParse(before));
}

export const namedFields = (form) => [...form.elements].filter((field) => field.name && field.tagName !== "BUTTON");

export const changedFields = (form) => namedFields(form).filter((field) => field.type !== "hidden" && isChanged(field));

// Thrown when the user chooses not to go on, which needs no message.
export class Declined extends Error {}

export function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  const { value: text, dataset: { as } } = field;
  if (as === "list") return asList(text);
  if (!text.trim()) return null;
  if (as === "json" || as === "auto") {
    try {
      return parse(text);
    } catch (error) {
      if (as === "auto" && !looksBroken(text)) return text;
      field.focus();
      throw new Error(`That is not valid JSON: ${error.message}. To mean it as text, put it in double quotes.`);
    }
  }
  if (as === "text" && looksBroken(text) && !confirm("That looks like broken JSON. Save it as text anyway?")) {
    field.focus();
    throw new Declined();
  }
  return text;
}

// A field with `data-if-changed` is left out while it is untouched.
export function valuesOf(form) {
  const sent = namedFields(form).filter((field) => !("ifChanged" in field.dataset) || isChanged(field));
  return Object.fromEntries(sent.map((field) => [field.name, valueOf(field)]));
}
