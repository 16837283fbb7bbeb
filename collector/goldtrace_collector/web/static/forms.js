// A form with `data-send="METHOD /path"` calls the JSON API. Its other attributes:
//   data-body     JSON to add the fields to; a submit button may have more
//   data-under    the key to nest the fields under
//   data-who      the key for the reviewer's name
//   data-confirm  a question to ask first
//   data-then     the page to go to, with {keys} of the reply; without it, this one is refreshed
//   data-tell     "dataset" reports the version that was made
// On a field, `data-as` is json or list, and `data-if-changed` leaves it out if untouched.

import { api, encode, refresh, reviewerName, toast, Verbatim } from "./api.js";

function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  const text = field.value;
  if (field.dataset.as === "list") return text.split(",").map((item) => item.trim()).filter(Boolean);
  if (!text.trim()) return null;
  if (field.dataset.as !== "json") return text;
  try {
    return new Verbatim(text);
  } catch (error) {
    if (!/^\s*[[{]/.test(text)) return text;
    field.focus();
    throw new Error(`That is not valid JSON: ${error.message}. To mean it as text, put it in double quotes.`);
  }
}

function isChanged(field) {
  return field.type === "checkbox" ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
}

export async function send(form, button) {
  const { send: route, body, under, who } = form.dataset;
  const named = [...form.elements].filter((field) => field.name && (!("ifChanged" in field.dataset) || isChanged(field)));
  let fields = Object.fromEntries(named.map((field) => [field.name, valueOf(field)]));
  const [method, template] = route.split(" ");
  const path = template.replace(/{(\w+)}/g, (_, name) => {
    const value = fields[name];
    delete fields[name];
    return encodeURIComponent(value?.trim());
  });
  if (under) fields = { [under]: new Verbatim(encode(fields)) };
  if (who) fields[who] = await reviewerName();
  Object.assign(fields, JSON.parse(button?.dataset.body ?? "{}"));
  return api(method, path, method === "DELETE" ? undefined : encode(fields, body));
}

function datasetNews({ name, version, created, added, changed, removed, warnings }) {
  const outcome = created
    ? `Made ${name}@${version}: ${added} added, ${changed} changed, ${removed} removed.`
    : `Nothing changed, so the newest version is still ${name}@${version}.`;
  return { message: [outcome, ...warnings].join("\n"), tone: warnings.length ? "warn" : "pass" };
}

async function submit(form, button) {
  const { confirm: question, then, tell } = form.dataset;
  if (question && !confirm(question)) return;
  const reply = await send(form, button);
  if (tell) sessionStorage.setItem("goldtrace.news", JSON.stringify(datasetNews(reply)));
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
    toast(error.message, "fail");
  } finally {
    document.body.ariaBusy = null;
  }
}

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.send || event.defaultPrevented) return;
  event.preventDefault();
  act(() => submit(event.target, event.submitter));
});
