// The forms with `data-review`, wherever they are: on a trace's page, in the queue, or in a conversation.

import { api, fetchPage, reviewerName, savedName, toast } from "./api.js";
import { draftOf, dropDraft, rebaseDraft } from "./drafts.js";
import { asList, changedFields, valuesOf } from "./fields.js";
import { act, OUTDATED, prepare, send } from "./forms.js";

// A page may replace these. `judged` returns true if it has moved on from the trace.
export const hooks = { judged: async () => false, changed: async () => {} };

// The page's own actions, by the `data-do` of their buttons.
export const actions = {
  async undo(button) {
    const { trace } = button.closest("[data-trace]").dataset;
    await post("/reviews/undo", { trace_id: trace });
    toast("Undone.");
    await showSaved([trace]);
  },
};

export async function post(path, fields) {
  return api("POST", path, { reviewer: await reviewerName(), ...fields });
}

export const unsavedForms = () =>
  [...document.querySelectorAll("[data-review=form]")].filter((form) => changedFields(form).length);

export function prepareReview(form, draft) {
  const own = Object.entries(JSON.parse(form.dataset.own ?? "{}")).find(([name]) => name === savedName());
  for (const [name, value] of Object.entries(own?.[1] ?? {})) form.elements[name].defaultValue = value;
  prepare(form, draft);
}

// Shows the reviews as the server has them now. What is typed and unsaved stays in the form.
export async function showSaved(traceIds) {
  for (const panel of document.querySelectorAll("[data-trace]")) {
    if (!traceIds.includes(panel.dataset.trace)) continue;
    const fresh = (await fetchPage(panel.dataset.source)).querySelector("[data-trace]");
    const old = panel.querySelector("[data-review=form]:not([data-saved])");
    if (old) rebaseDraft(old);
    panel.replaceWith(fresh);
    for (const form of fresh.querySelectorAll("[data-review=form]")) prepareReview(form);
  }
  await hooks.changed();
}

// Tags and the critical mark belong to all reviewers, so only the difference is sent.
function revision(form) {
  const { tags, critical, ...fields } = valuesOf(form);
  if (tags) {
    const before = asList(form.elements.tags.defaultValue);
    fields.add_tags = tags.filter((tag) => !before.includes(tag));
    fields.remove_tags = before.filter((tag) => !tags.includes(tag));
  }
  if (critical !== undefined) fields[critical ? "critical" : "remove_critical"] = true;
  return fields;
}

export async function saveReview(form, button) {
  if (!form.reportValidity()) throw new Error("Mend the marked field first.");
  const traceIds = JSON.parse(form.dataset.body).trace_ids;
  try {
    const { traces } = await send(form, button, revision(form));
    dropDraft(form);
    form.dataset.saved = "";
    return traces;
  } catch (error) {
    if (error.status === OUTDATED) await showSaved(traceIds);
    throw error;
  }
}

export async function saveUnsaved() {
  for (const form of unsavedForms()) await showSaved((await saveReview(form)).map((each) => each.trace_id));
}

function tell(traces, isVerdict) {
  const [{ status }] = traces;
  if (traces.some((each) => each.status === "disputed")) toast("Saved, but another reviewer disagrees. It is listed under Disputed.", "warn");
  else if (traces.length > 1) toast("Saved.");
  else if (status === "unreviewed") toast("Saved. The trace still needs a verdict.");
  else toast(isVerdict ? `${status[0].toUpperCase()}${status.slice(1)}.` : "Saved.");
}

async function submit(form, button) {
  const isSave = button?.matches("[data-save]");
  if (isSave && !changedFields(form).length) return toast("Nothing has changed. Edit a field, or approve or reject the trace.", "warn");
  if (form.dataset.review === "all") await saveUnsaved();
  const draft = draftOf(form);
  const traces = await saveReview(form, button);
  tell(traces, !isSave || traces[0].status !== form.dataset.status);
  if (await hooks.judged(form, traces, draft)) return;
  await showSaved(traces.map((each) => each.trace_id));
}

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.review) return;
  event.preventDefault();
  act(() => submit(event.target, event.submitter));
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-do]");
  if (button) act(() => actions[button.dataset.do](button));
});

// The button says whether saving would make a correction.
document.addEventListener("input", ({ target }) => {
  const form = target.closest("[data-review=form]");
  if (!form) return;
  const changed = changedFields(form).map((field) => field.name);
  const corrects = changed.some((name) => name.startsWith("expected") && (name !== "expected_behavior" || form.dataset.status !== "approved"));
  const save = form.querySelector("[data-save]");
  save.firstElementChild.textContent = corrects ? "Save correction" : "Save";
  save.classList.toggle("primary", changed.length > 0);
});
