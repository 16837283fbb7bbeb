// What every page has: shortcuts, filters, dialogs, unfolding rows and chart readouts.

import { fetchPage, localTime, refresh, savedName, showLocalTimes, toast } from "./api.js";
import "./forms.js";

const POLL_MS = 10_000;

function showName() {
  const name = savedName();
  for (const label of document.querySelectorAll("[data-reviewer]")) label.textContent = name ? ` · ${name}` : "";
  for (const input of document.querySelectorAll("#name-form input")) input.value = name ?? "";
}

// What the last page did stays in view, since it may hold warnings.
function showNews() {
  const news = JSON.parse(sessionStorage.getItem("goldtrace.news"));
  sessionStorage.removeItem("goldtrace.news");
  if (!news) return;
  const notice = document.createElement("p");
  Object.assign(notice, { className: `notice text ${news.tone}`, role: "status", textContent: news.message });
  document.querySelector("main").prepend(notice);
}

function stepThroughRows(step) {
  const rows = [...document.querySelectorAll("a.row, .case > summary, .waterfall > details > summary")];
  rows[Math.max(rows.indexOf(document.activeElement) + step, 0)]?.focus();
}

function onTypingKey(event) {
  const field = event.target;
  if (event.key === "Escape") field.blur();
  // Enter would press the form's first button, which approves.
  if (event.key === "Enter" && field.matches("#verdict input, [data-no-enter]")) {
    event.preventDefault();
    if (field.matches("#verdict input")) field.blur();
  }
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
  const control = [...document.querySelectorAll("[data-key]")].find(
    (each) => each.dataset.key === key && each.checkVisibility(),
  );
  // During an action, the control may belong to a trace that is about to be swapped out.
  if (!control || event.repeat || document.body.ariaBusy) return;
  event.preventDefault();
  if (control.matches("button, [type=checkbox]")) control.click();
  else control.focus();
});

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-open]");
  if (opener) document.getElementById(opener.dataset.open).showModal();
  target.closest("[data-close]")?.closest("dialog").close();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches(".filters select")) target.form.requestSubmit();
});

// Keeps unused filters out of the address.
document.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

document.addEventListener(
  "toggle",
  async ({ target }) => {
    if (!target.open || !target.dataset.load) return;
    const body = target.lastElementChild;
    try {
      body.replaceChildren(...(await fetchPage(target.dataset.load)).body.childNodes);
      body.classList.remove("muted");
      delete target.dataset.load;
    } catch (error) {
      body.textContent = error.message;
    }
  },
  { capture: true },
);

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

setInterval(() => {
  if (!document.hidden && document.querySelector("[data-poll]")) refresh().catch((error) => toast(error.message, "fail"));
}, POLL_MS);

showLocalTimes(document);
showName();
showNews();
