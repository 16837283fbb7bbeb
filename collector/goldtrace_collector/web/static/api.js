// Talking to the server, and telling the user how it went.

async function reach(address, options) {
  try {
    return await fetch(address, options);
  } catch {
    throw new Error("The server is not answering. Check that it is running, then try again.");
  }
}

// A refusal is thrown as an error that has the reply's `status`.
export async function api(method, path, fields, options = {}) {
  const headers = { "Content-Type": "application/json" };
  const response = await reach(`/api/v1${path}`, { method, body: JSON.stringify(fields), headers, ...options });
  const reply = await response.json().catch(() => null);
  if (response.ok) return reply;
  const { status } = response;
  throw Object.assign(new Error(reply?.error ?? `The server answered with status ${status}.`), { status });
}

// The server has escaped whatever users wrote, so this is the only markup that scripts insert.
export async function fetchPage(address) {
  const response = await reach(address);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error(page.querySelector(".text")?.textContent ?? "Reload the page to sign in again.");
  showLocalTimes(page);
  labelCells(page);
  return page;
}

// Brings the parts marked `data-live` up to date, and leaves focus and scrolling alone.
// A page whose own address may come to mean something else gives a lasting one in `data-address`.
export async function refresh(address = document.querySelector("[data-address]")?.dataset.address ?? location.href) {
  const page = await fetchPage(address);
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

const formatters = {};

export function localTime(iso, precision) {
  const moment = new Date(iso);
  const year = moment.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  // Making a formatter takes far longer than using one, and a page can hold hundreds of times.
  formatters[`${precision} ${year}`] ??= new Intl.DateTimeFormat(undefined, { ...PRECISIONS[precision], year });
  return formatters[`${precision} ${year}`].format(moment);
}

export function showLocalTimes(root) {
  for (const element of root.querySelectorAll("[data-time]")) {
    element.textContent = localTime(element.dataset.time, element.dataset.precision);
  }
}

// On a phone a table's rows are stacked, and each cell shows its column's heading.
export function labelCells(root) {
  for (const table of root.querySelectorAll(".scroll > table")) {
    const headings = [...table.querySelectorAll(":scope > thead th")].map((heading) => heading.textContent.trim());
    for (const cell of table.querySelectorAll(":scope > tbody > tr > td")) {
      if (cell.colSpan === 1) cell.dataset.label = headings[cell.cellIndex] ?? "";
      cell.classList.toggle("blank", !cell.childElementCount && !cell.textContent.trim());
    }
  }
}

// The next page keeps the message in view, since it may hold warnings.
export function tellNextPage(message, tone) {
  sessionStorage.setItem("goldtrace.news", JSON.stringify({ message, tone }));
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
