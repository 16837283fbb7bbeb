// A form with `data-send="METHOD /path"` calls the JSON API. Its other attributes:
//   data-body      JSON to add the fields to; a submit button may have more
//   data-under     the key to nest the fields under
//   data-who       the key for the reviewer's name
//   data-confirm   a question to ask first
//   data-then      the page to go to, with {keys} of the reply; without it, this one is refreshed
//   data-tell      "dataset" reports the version that was made
//   data-outdated  the page to go to if someone else has changed the thing meanwhile
//   data-draft     a name under which drafts.js keeps what is typed
// fields.js describes the attributes of its fields.

import { api, refresh, reviewerName, tellNextPage, toast } from "./api.js";
import { dropDraft, rebaseDraft, restoreDraft } from "./drafts.js";
import { drawEditors } from "./editors.js";
import { Declined, valuesOf } from "./fields.js";
import { parse } from "./json.js";

export const OUTDATED = 409;

// Call it for a form that has just been put on the page, or whose defaults have changed.
export function prepare(form, draft) {
  if (form.dataset.draft) restoreDraft(form, draft);
  drawEditors(form);
  form.dispatchEvent(new Event("input", { bubbles: true }));
}

export async function send(form, button, fields = valuesOf(form)) {
  const { send: route, body, under, who } = form.dataset;
  const [method, path] = route.split(" ");
  if (under) {
    const base = form.querySelector("[data-base]")?.name;
    const { [base]: seen, ...nested } = fields;
    fields = { [under]: nested, [base]: seen };
  }
  if (who) fields[who] = await reviewerName();
  const sent = { ...parse(body ?? "{}"), ...fields, ...parse(button?.dataset.body ?? "{}") };
  return api(method, path, method === "DELETE" ? undefined : sent);
}

export function tellOfVersion({ name, version, created, added, changed, removed, warnings }) {
  const outcome = created
    ? `Made ${name}@${version}: ${added} added, ${changed} changed, ${removed} removed.`
    : `Nothing changed, so the newest version is still ${name}@${version}.`;
  tellNextPage([outcome, ...warnings].join("\n"), warnings.length ? "warn" : "pass");
}

async function submit(form, button) {
  const { confirm: question, then, tell, outdated } = form.dataset;
  if (question && !confirm(question)) return;
  let reply;
  try {
    reply = await send(form, button);
  } catch (error) {
    if (error.status !== OUTDATED || !outdated) throw error;
    rebaseDraft(form);
    tellNextPage(error.message, "warn");
    return location.assign(outdated);
  }
  dropDraft(form);
  if (tell) tellOfVersion(reply);
  if (then === undefined) {
    form.reset();
    await refresh();
    toast("Saved.");
  } else if (then) {
    location.assign(then.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(reply[name])));
  } else {
    location.reload();
  }
}

// One action at a time: a key pressed twice must not judge a trace that nobody has seen.
export async function act(action) {
  if (document.body.ariaBusy) return;
  document.body.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    if (!(error instanceof Declined)) toast(error.message, "fail");
  } finally {
    document.body.ariaBusy = null;
  }
}

document.addEventListener("submit", (event) => {
  const { send: route, review } = event.target.dataset;
  if (!route || review) return;
  event.preventDefault();
  act(() => submit(event.target, event.submitter));
});

// The fields have their defaults only after the event.
document.addEventListener("reset", ({ target }) => setTimeout(() => prepare(target, null)));

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.querySelector("[data-save]")?.click();
});
