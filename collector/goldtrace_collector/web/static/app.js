// What every page has: shortcuts, filters, dialogs, forms and chart readouts.

import { labelCells, localTime, refresh, savedName, showLocalTimes, toast } from "./api.js";
import { dropAllDrafts } from "./drafts.js";
import { prepare } from "./forms.js";
import "./promotion.js";
import { prepareReview } from "./review.js";
import "./unfolding.js";

const POLL_MS = 10_000;

function showName() {
  const name = savedName();
  for (const label of document.querySelectorAll("[data-reviewer]")) label.textContent = name ? ` · ${name}` : "";
  for (const input of document.querySelectorAll("#name-form input")) input.value = name ?? "";
}

function showNews() {
  const news = JSON.parse(sessionStorage.getItem("goldtrace.news"));
  sessionStorage.removeItem("goldtrace.news");
  if (!news) return;
  const notice = document.createElement("p");
  Object.assign(notice, { className: `notice text ${news.tone}`, role: "status", textContent: news.message });
  document.querySelector("main").prepend(notice);
}

function stepThroughRows(step) {
  const rows = [...document.querySelectorAll("a.row, .case > summary, .waterfall > details > summary, #turns > .turn")];
  const here = rows.findLastIndex((row) => row.contains(document.activeElement));
  rows[Math.max(here + step, 0)]?.focus();
}

function onTypingKey(event) {
  const field = event.target;
  if (event.key === "Escape") field.blur();
  // Enter would press the form's first button, which approves.
  if (event.key === "Enter" && field.matches(":is([data-review], .tree, .action) input, [data-no-enter]")) {
    event.preventDefault();
    if (!field.matches("[data-no-enter]") && !event.ctrlKey && !event.metaKey) field.blur();
  }
}

// Of a conversation's turns, a key acts only on the one that has the focus.
function controlFor(key) {
  const isInReach = (control) => control.closest(".turn")?.contains(document.activeElement) ?? true;
  return [...document.querySelectorAll("[data-key]")].findLast(
    (each) => each.dataset.key === key && each.checkVisibility() && isInReach(each),
  );
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || document.querySelector("dialog[open]")) return;
  if (event.target.matches("input, textarea, select")) {
    onTypingKey(event);
    if (event.target.type !== "checkbox") return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (key === "j" || key === "k") return stepThroughRows(key === "j" ? 1 : -1);
  const control = controlFor(key);
  // During an action, the control may belong to a trace that is about to be swapped out.
  if (!control || event.repeat || document.body.ariaBusy) return;
  event.preventDefault();
  if (control.matches("a, button, [name=critical]")) control.click();
  else control.focus();
});

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-open]");
  if (opener) document.getElementById(opener.dataset.open).showModal();
  target.closest("[data-close]")?.closest("dialog").close();
});

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".filters select")) return;
  // Choosing a period replaces the times that were typed.
  if (target.name === "period") for (const time of target.form.querySelectorAll("[name=since], [name=until]")) time.value = "";
  target.form.requestSubmit();
});

// Keeps unused filters out of the address.
document.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

document.addEventListener("pointerover", ({ target }) => {
  const output = target.closest(".chart")?.querySelector("output");
  if (!output) return;
  const { at, readout } = target.dataset;
  output.textContent = readout ? `${localTime(at, "full")}\n${readout}` : "";
  output.classList.toggle("left", target.getAttribute("x") > target.ownerSVGElement?.viewBox.baseVal.width / 3);
});

document.getElementById("name-form")?.addEventListener("submit", ({ target }) => {
  localStorage.setItem("goldtrace.reviewer", target.elements.name.value.trim());
  showName();
});

document.getElementById("sign-out")?.addEventListener("submit", dropAllDrafts);

setInterval(() => {
  if (!document.hidden && document.querySelector("[data-poll]")) refresh().catch((error) => toast(error.message, "fail"));
}, POLL_MS);

showLocalTimes(document);
labelCells(document);
showName();
showNews();
for (const form of document.querySelectorAll("[data-draft]")) (form.dataset.own ? prepareReview : prepare)(form);
