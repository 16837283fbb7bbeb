// Fetches what a page left out, when it is asked for, and shows it in place.

import { fetchPage, toast } from "./api.js";

// A part's `data-source` is the address that renders it. Without one, this page does.
async function showWhole(button) {
  const part = button.closest("[data-whole]");
  const address = new URL(part.closest("[data-source]")?.dataset.source ?? location.href, location.href);
  address.searchParams.set("whole", part.dataset.whole);
  const whole = (await fetchPage(address)).querySelector(`[data-whole="${part.dataset.whole}"]`);
  if (!whole) throw new Error("That has changed since the page was loaded. Reload it.");
  const { scrollTop } = part;
  part.replaceChildren(...whole.childNodes);
  part.scrollTop = scrollTop;
}

export async function showFollowing(button) {
  button.disabled = true;
  try {
    button.parentElement.replaceWith(...(await fetchPage(button.dataset.following)).body.childNodes);
  } finally {
    button.disabled = false;
  }
}

document.addEventListener("click", ({ target }) => {
  const show = target.matches("[data-more]") ? showWhole : target.matches("[data-following]") && showFollowing;
  if (show) show(target).catch((error) => toast(error.message, "fail"));
  if (target.matches("img.picture")) target.classList.toggle("whole");
});

document.addEventListener(
  "toggle",
  async ({ target }) => {
    if (!target.open || !target.dataset.load) return;
    const body = target.lastElementChild;
    try {
      body.replaceChildren(...(await fetchPage(target.dataset.load)).body.childNodes);
      body.classList.remove("muted");
      body.dataset.source = target.dataset.load;
      delete target.dataset.load;
    } catch (error) {
      body.textContent = error.message;
    }
  },
  { capture: true },
);
