// The review queue, which hands out one trace after another.

import { api, fetchPage, refresh, savedName, toast } from "./api.js";
import { act } from "./forms.js";
import { actions, hooks, post, prepareReview } from "./review.js";

// The second half of a double click comes within this time, and must not judge the next trace.
const DOUBLE_CLICK_MS = 550;
const RENEW_LEASE_MS = 5 * 60 * 1000;

const queue = document.getElementById("queue");
const filters = new URLSearchParams(location.search);
const tab = crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);
const done = []; // Undo goes back through these: {id, reason, draft, skipped}.
let offered = null;
let pressedAt = 0;

async function advance(back) {
  const slow = setTimeout(() => (queue.dataset.state = "waiting"), 500);
  offered = null;
  try {
    const { offer } = await post("/queue/next", {
      tab,
      workflow: filters.get("workflow") || null,
      repeats: filters.has("repeats"),
      trace_id: back?.id ?? null,
    });
    if (offer) await show(offer.trace.trace_id, back?.reason ?? offer.reason, back?.draft);
    else document.getElementById("offer").replaceChildren();
    queue.dataset.state = offer ? "offering" : "done";
  } catch (error) {
    document.getElementById("why-stopped").textContent = error.message;
    queue.dataset.state = "stopped";
  } finally {
    clearTimeout(slow);
  }
}

// `draft` is what the reviewer had typed, on coming back to a trace.
async function show(id, reason, draft) {
  const page = await fetchPage(`/traces/${id}/review-panel`);
  document.getElementById("offer").replaceChildren(...page.body.childNodes);
  document.getElementById("reason").textContent = reason;
  prepareReview(queue.querySelector("[data-review=form]"), draft ?? undefined);
  offered = { id, reason };
  scrollTo(0, 0);
}

async function moveOn(back) {
  const pause = new Promise((resolve) => setTimeout(resolve, pressedAt + DOUBLE_CLICK_MS - performance.now()));
  await Promise.allSettled([advance(back), hooks.changed(), pause]);
}

hooks.changed = () => refresh("/reviews/tabs");

hooks.judged = async (_, [{ status }], draft) => {
  if (status === "unreviewed") return false;
  done.push({ ...offered, draft });
  await moveOn();
  return true;
};

Object.assign(actions, {
  retry: () => advance(),

  async skip() {
    await post("/queue/skip", { trace_id: offered.id });
    done.push({ ...offered, skipped: true });
    toast("Skipped. Press u to go back.");
    await moveOn();
  },

  async undo() {
    const last = done.at(-1);
    if (!last) throw new Error("Nothing to undo here. Undo an earlier review on its trace's page, and a skip under Skipped.");
    if (last.skipped) await api("POST", "/queue/unskip", { trace_ids: [last.id] });
    else await post("/reviews/undo", { trace_id: last.id });
    done.pop();
    toast("Undone.");
    await moveOn(last);
  },
});

if (queue) {
  queue.addEventListener("click", () => (pressedAt = performance.now()), { capture: true });
  // When the browser brings the page back from its history, the lease is gone.
  addEventListener("pageshow", ({ persisted }) => persisted && act(advance));
  addEventListener("pagehide", () => {
    if (offered) api("POST", "/queue/release", { reviewer: savedName(), tab }, { keepalive: true });
  });
  setInterval(() => {
    // If someone has reviewed the trace meanwhile, saving will say so.
    if (offered && !document.body.ariaBusy) post("/queue/next", { tab, trace_id: offered.id }).catch(() => {});
  }, RENEW_LEASE_MS);
  // This is no action, so that the dialog that asks for a name can switch the project too.
  advance();
}
