// Reviewing: the queue, which hands out one trace after another, or the trace on its own page.

import { api, encode, fetchPage, refresh, reviewerName, savedName, toast } from "./api.js";
import { act, send } from "./forms.js";

const queue = document.getElementById("queue");
const filters = new URLSearchParams(location.search);
const done = []; // what undo goes back through: {id, reason, form, skipped}
let offered = null;

const traceId = () => JSON.parse(document.getElementById("verdict").dataset.body).trace_ids[0];

async function post(path, fields) {
  return api("POST", path, encode({ reviewer: await reviewerName(), ...fields }));
}

// A review replaces the reviewer's earlier one whole, so the form starts from that.
function fillFromEarlierReview() {
  const form = document.getElementById("verdict");
  const own = [...document.querySelectorAll("[data-typed]")].find((each) => each.dataset.by === savedName()?.trim());
  if (!own) return false;
  const { fields, as } = JSON.parse(own.dataset.typed);
  for (const [name, value] of Object.entries(fields)) {
    form.elements[name][typeof value === "boolean" ? "checked" : "value"] = value ?? "";
  }
  const { dataset } = form.elements.expected;
  const usually = dataset.as;
  if ("expected" in fields) dataset.as = as;
  const notice = document.getElementById("earlier");
  notice.hidden = false;
  form.addEventListener("reset", () => ([notice.hidden, dataset.as] = [true, usually]), { once: true });
  return true;
}

async function advance(back) {
  const slow = setTimeout(() => (queue.dataset.state = "waiting"), 500);
  offered = null;
  try {
    const { offer } = await post("/queue/next", {
      workflow: filters.get("workflow") || null,
      repeats: filters.has("repeats"),
      trace_id: back?.id ?? null,
    });
    if (offer) await show(offer.trace.trace_id, back?.reason ?? offer.reason, back?.form);
    queue.dataset.state = offer ? "offering" : "done";
  } catch (error) {
    document.getElementById("why-stopped").textContent = error.message;
    queue.dataset.state = "stopped";
  } finally {
    clearTimeout(slow);
  }
}

// `typed` is the form as the reviewer left it, on coming back to a trace.
async function show(id, reason, typed) {
  const page = await fetchPage(`/traces/${id}/review-panel`);
  document.getElementById("offer").replaceChildren(...page.body.childNodes);
  document.getElementById("reason").textContent = reason;
  if (typed) document.getElementById("verdict").replaceWith(typed);
  offered = { id, reason, form: document.getElementById("verdict") };
  scrollTo(0, 0);
}

async function moveOn(back) {
  if (queue) return Promise.allSettled([advance(back), showCounts()]);
  await refresh();
  document.getElementById("verdict").reset();
  fillFromEarlierReview();
}

async function showCounts() {
  const { counts } = await api("GET", "/reviews?limit=0");
  counts.all = Object.values(counts).reduce((sum, count) => sum + count, 0);
  for (const tab of document.querySelectorAll("#review-counts a")) {
    const status = new URL(tab.href).searchParams.get("status") ?? "all";
    tab.querySelector("small").textContent = (counts[status] ?? 0).toLocaleString("en");
  }
}

async function judge(form, button) {
  if (!savedName()) {
    await reviewerName();
    if (fillFromEarlierReview()) return toast("You have reviewed this trace before. Check the form, and decide again.", "warn");
  }
  const [{ status }] = (await send(form, button)).traces;
  if (status === "disputed") toast("Saved, but another reviewer disagrees. It is listed under Disputed.", "warn");
  else toast(`${status[0].toUpperCase()}${status.slice(1)}. Press u to undo.`);
  document.activeElement.blur();
  if (queue) done.push(offered);
  await moveOn();
}

const actions = {
  retry: advance,

  async skip() {
    await post("/queue/skip", { trace_id: offered.id });
    done.push({ ...offered, skipped: true });
    toast("Skipped. Press u to go back.");
    await advance();
  },

  async undo() {
    const last = queue ? done.at(-1) : { id: traceId() };
    if (!last) throw new Error("Nothing to undo here. An earlier review can be undone on its trace's page.");
    if (!last.skipped) await post("/reviews/undo", { trace_id: last.id });
    done.pop();
    toast("Undone.");
    await moveOn(last);
  },
};

document.addEventListener(
  "submit",
  (event) => {
    if (event.target.id !== "verdict") return;
    event.preventDefault();
    act(() => judge(event.target, event.submitter));
  },
  { capture: true },
);

document.addEventListener("click", ({ target }) => {
  const action = actions[target.closest("[data-queue]")?.dataset.queue];
  if (action) act(action);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.form?.id === "verdict") {
    event.target.form.querySelector("[data-correct]").click();
  }
});

if (queue) {
  // Also when the browser brings the page back from its history, by which time the lease is gone.
  addEventListener("pageshow", ({ persisted }) => persisted && act(advance));
  addEventListener("pagehide", () => {
    if (offered) api("POST", "/queue/release", encode({ reviewer: savedName() }), { keepalive: true });
  });
  // Not as an action, so that the dialog that asks for a name can switch the project too.
  advance();
} else {
  fillFromEarlierReview();
}
