// The dialog that promotes reviewed traces. It shows a preview, and confirming does exactly that.

import { api, fetchPage, reviewerName } from "./api.js";
import { asList } from "./fields.js";
import { act, OUTDATED, tellOfVersion } from "./forms.js";
import { post, saveUnsaved, showSaved, unsavedForms } from "./review.js";

const TYPING_MS = 250;

const dialog = document.getElementById("promote");
const fields = dialog?.querySelector("form").elements;
const confirmation = document.getElementById("confirm-promotion");
const chosen = {}; // These are the fields that the user has touched. The server fills in the others.
let shown = null;
let latest = 0;
let typing;

// Until a new preview is shown, there is nothing to confirm.
function outdate() {
  clearTimeout(typing);
  confirmation.disabled = true;
  return ++latest;
}

async function showPreview() {
  const number = outdate();
  const box = document.getElementById("preview");
  document.getElementById("unsaved").hidden = !unsavedForms().length;
  const request = JSON.stringify({ ...JSON.parse(dialog.dataset.about), ...chosen, only: fields.only?.checked });
  const page = await fetchPage(`/promotion?${new URLSearchParams({ request })}`).catch((error) => error);
  if (number !== latest) return;
  if (page instanceof Error) return box.replaceChildren(page.message);
  box.replaceChildren(...page.body.children);
  shown = JSON.parse(box.firstElementChild.dataset.shown);
  for (const name of ["name", "workflows", "tag"]) {
    const [field, text] = [fields[name], [shown[name]].flat().join(", ")];
    const isTyped = name in chosen && (name !== "workflows" || document.activeElement === field);
    if (isTyped || field.value === text) continue;
    field.value = text;
    if (document.activeElement === field) field.select();
  }
  document.getElementById("dataset-names").replaceChildren(...shown.names.map((name) => new Option(name)));
  confirmation.disabled = !shown.plan;
  confirmation.textContent = shown.plan ? `Promote as ${shown.name}@${shown.version}` : "Promote";
}

async function promote() {
  const { name, workflows, tag, trace_ids, plan } = shown;
  try {
    const request = { workflows, tag, trace_ids, plan, author: await reviewerName() };
    const made = await api("POST", `/datasets/${encodeURIComponent(name)}/promote`, request);
    tellOfVersion(made);
    location.assign(`/datasets/${made.name}@${made.version}`);
  } catch (error) {
    if (error.status === OUTDATED) await showPreview();
    throw error;
  }
}

async function approve(traceIds) {
  await saveUnsaved();
  await post("/reviews", { trace_ids: traceIds, verdict: "approved", only_unreviewed: true });
  await showSaved(traceIds);
}

if (dialog) {
  document.addEventListener("click", ({ target }) => target.closest("[data-open=promote]") && showPreview());

  dialog.addEventListener("input", ({ target }) => {
    if (target.name !== "only") chosen[target.name] = target.name === "workflows" ? asList(target.value) : target.value;
    outdate();
    typing = setTimeout(showPreview, TYPING_MS);
  });

  dialog.addEventListener("click", ({ target }) => {
    const { workflows, approve: traceIds } = target.dataset;
    if (workflows) chosen.workflows = JSON.parse(workflows);
    if (workflows) showPreview();
    else if (traceIds) act(() => approve(JSON.parse(traceIds)).then(showPreview));
    else if (target.matches("#unsaved button")) act(() => saveUnsaved().then(showPreview));
  });

  dialog.addEventListener("submit", (event) => {
    event.preventDefault();
    act(promote);
  });
}
