// Talking to the server, and telling the user how it went.

// JSON that is sent as it was written, since parsing would round integers past 2^53.
export class Verbatim {
  constructor(text) {
    JSON.parse(text);
    this.text = text;
  }
}

// `base` is the JSON text of an object that the fields are added to.
export function encode(fields, base = "{}") {
  const members = Object.entries(fields).map(
    ([name, value]) => `${JSON.stringify(name)}:${value instanceof Verbatim ? value.text : JSON.stringify(value)}`,
  );
  return `{${[base.slice(1, -1), ...members].filter(Boolean).join(",")}}`;
}

async function reach(address, options) {
  try {
    return await fetch(address, options);
  } catch {
    throw new Error("The server is not answering. Check that it is running, then try again.");
  }
}

export async function api(method, path, body, options = {}) {
  const headers = { "Content-Type": "application/json" };
  const response = await reach(`/api/v1${path}`, { method, body, headers, ...options });
  const reply = await response.json().catch(() => null);
  if (!response.ok) throw new Error(reply?.error ?? `The server answered with status ${response.status}.`);
  return reply;
}

// The server has escaped whatever users wrote, so this is the only markup that scripts insert.
export async function fetchPage(address) {
  const response = await reach(address);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error(page.querySelector(".text")?.textContent ?? "Reload the page to sign in again.");
  showLocalTimes(page);
  return page;
}

// Brings the parts marked `data-live` up to date, and leaves focus and scrolling alone.
export async function refresh() {
  const page = await fetchPage(location.href);
  for (const part of page.querySelectorAll("[data-live]")) document.getElementById(part.id)?.replaceWith(part);
}

const DAY = { month: "short", day: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const PRECISIONS = {
  day: DAY,
  minute: { weekday: "short", ...CLOCK },
  second: { ...CLOCK, second: "2-digit" },
  full: { ...DAY, ...CLOCK, second: "2-digit" },
};

export function localTime(iso, precision) {
  const moment = new Date(iso);
  const year = moment.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return moment.toLocaleString(undefined, { ...PRECISIONS[precision], year });
}

export function showLocalTimes(root) {
  for (const element of root.querySelectorAll("[data-time]")) {
    element.textContent = localTime(element.dataset.time, element.dataset.precision);
  }
}

let hideToast;

export function toast(message, tone = "pass") {
  const box = document.getElementById("toast");
  box.hidePopover();
  box.className = tone;
  box.showPopover();
  box.textContent = message;
  clearTimeout(hideToast);
  hideToast = setTimeout(() => box.hidePopover(), 2000 + 80 * message.length);
}

export const savedName = () => localStorage.getItem("goldtrace.reviewer");

// Asks for it the first time.
export async function reviewerName() {
  if (!savedName()) {
    const dialog = document.getElementById("account");
    dialog.showModal();
    await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  }
  if (!savedName()) throw new Error("Give your name first, so that others can see who decided.");
  return savedName();
}
