// Keeps what was typed into a form with `data-draft` until it is saved, through reloads and closed tabs.
//
// A hidden field with `data-base` says which version the form was filled from. A draft keeps it, so
// that the server can tell when a restored draft would overwrite someone's later work.

import { asList, changedFields } from "./fields.js";

const PREFIX = "goldtrace.draft ";
// A draft can quote a trace, which must not live on for long after it is deleted.
const KEPT_MS = 24 * 60 * 60 * 1000;

const keyOf = (form) => `${PREFIX}${document.body.dataset.project} ${form.dataset.draft}`;
const storedKeys = () => Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));

export function draftOf(form) {
  const changed = changedFields(form);
  if (!changed.length) return null;
  const typed = changed.map((field) => [field.name, field.type === "checkbox" ? field.checked : field.value, field.defaultValue]);
  return { typed, base: form.querySelector("[data-base]")?.value, at: Date.now() };
}

export function storeDraft(form, draft) {
  if (!form.dataset.draft) return;
  if (draft === undefined) draft = draftOf(form);
  if (draft) localStorage.setItem(keyOf(form), JSON.stringify(draft));
  else localStorage.removeItem(keyOf(form));
}

// For a user who is about to be shown the latest version, after which their draft builds on that.
export function rebaseDraft(form) {
  const draft = draftOf(form);
  if (draft) storeDraft(form, { ...draft, base: undefined });
}

export const dropDraft = (form) => storeDraft(form, null);

export const dropAllDrafts = () => storedKeys().forEach((key) => localStorage.removeItem(key));

export const hasDraft = (name) => localStorage.getItem(keyOf({ dataset: { draft: name } })) !== null;

export function restoreDraft(form, draft = JSON.parse(localStorage.getItem(keyOf(form)))) {
  for (const [name, value, before] of draft?.typed ?? []) {
    const field = form.elements[name];
    if (!field) continue;
    if (field.type === "checkbox") field.checked = value;
    else field.value = field.dataset.as === "list" ? mergeLists(value, before, field.defaultValue) : value;
  }
  const isRestored = changedFields(form).length > 0;
  if (isRestored && draft?.base) form.querySelector("[data-base]").value = draft.base;
  form.querySelector("[data-restored]")?.toggleAttribute("hidden", !isRestored);
  storeDraft(form);
}

// Applies the user's additions and removals to a list that others may have changed since.
function mergeLists(typed, before, now) {
  if (before === now) return typed;
  const [mine, old] = [asList(typed), asList(before)];
  const kept = asList(now).filter((item) => mine.includes(item) || !old.includes(item));
  return [...new Set([...kept, ...mine.filter((item) => !old.includes(item))])].join(", ");
}

document.addEventListener("input", ({ target }) => target.form && storeDraft(target.form));

document.addEventListener("reset", ({ target }) => {
  dropDraft(target);
  target.querySelector("[data-restored]")?.setAttribute("hidden", "");
});

for (const key of storedKeys()) {
  if (Date.now() - JSON.parse(localStorage.getItem(key)).at > KEPT_MS) localStorage.removeItem(key);
}
