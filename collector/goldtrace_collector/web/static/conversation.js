// A conversation's page: fetches its later turns, and reviews turns in place.

import { fetchPage, refresh, toast } from "./api.js";
import { hasDraft } from "./drafts.js";
import { act } from "./forms.js";
import { actions, hooks, post, prepareReview, showSaved } from "./review.js";
import { showFollowing } from "./unfolding.js";

// Past this many turns the page grows only when asked to.
const MOST_TURNS_UNASKED = 500;

const undoAll = document.querySelector("[data-do=undo-all]");
const asked = () => document.getElementById(location.hash.slice(1));

async function showTurns() {
  let isPlaced = !location.hash || Boolean(asked());
  for (let more; (more = document.querySelector("[data-following]:enabled")); ) {
    if (isPlaced && document.querySelectorAll(".turn").length >= MOST_TURNS_UNASKED) break;
    await showFollowing(more);
    if (!isPlaced && (isPlaced = Boolean(asked()))) location.replace(location.hash);
  }
  for (const turn of document.querySelectorAll(".turn:not(:has(.judging))")) {
    if (hasDraft(turn.id.replace("turn-", "trace "))) await unfold(turn.querySelector("[data-unfold]"));
  }
}

// Folding only hides the form, so what is typed in it stays.
async function unfold(button) {
  const turn = button.closest(".turn");
  if (!turn.querySelector(".judging")) {
    turn.append((await fetchPage(button.dataset.unfold)).querySelector(".judging"));
    prepareReview(turn.querySelector("[data-review=form]"));
  }
  button.ariaExpanded = String(button.ariaExpanded !== "true");
}

hooks.changed = async () => {
  await refresh(document.querySelector("[data-standing]").dataset.standing);
  for (const link of document.querySelectorAll(".turn-map a")) {
    const badge = document.querySelector(`${link.hash} > footer [data-status]`);
    if (!badge) continue;
    badge.textContent = badge.dataset.status = link.dataset.status;
    badge.className = `badge ${link.className}`;
  }
  const approve = document.querySelector("#review-all .pass");
  if (approve) approve.textContent = document.querySelector(".turn-map a:not([data-status=unreviewed])") ? "Approve the rest" : "Approve all";
};

let lastOfAll = [];

hooks.judged = async (form, traces) => {
  const turn = form.closest(".turn");
  turn?.focus({ preventScroll: true });
  if (turn && traces[0].status !== "disputed") turn.querySelector("[data-unfold]").ariaExpanded = "false";
  if (!turn) form.reset();
  // The API undoes a reviewer's last request, so only the last one made here can be offered.
  lastOfAll = traces.map((each) => each.trace_id);
  if (undoAll) undoAll.hidden = false;
  return false;
};

actions["undo-all"] = async () => {
  await post("/reviews/undo", { trace_id: lastOfAll.length === 1 ? lastOfAll[0] : null });
  undoAll.hidden = true;
  toast("Undone.");
  await showSaved(lastOfAll);
};

document.addEventListener("click", ({ target }) => target.dataset.unfold && act(() => unfold(target)));

const showAll = () => showTurns().catch((error) => toast(error.message, "fail"));
addEventListener("hashchange", showAll);
showAll();
