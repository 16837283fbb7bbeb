// JSON in which a number keeps the digits it was written with. A float would round ids past 2^53.

export function parse(text) {
  return JSON.parse(text, (_, value, { source }) => (typeof value === "number" ? JSON.rawJSON(source) : value));
}

export const isNumber = (value) => JSON.isRawJSON(value);

export const isContainer = (value) => typeof value === "object" && value !== null && !isNumber(value);

// Gives undefined for text that is not JSON.
export function tryParse(text) {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

// True for text that was probably meant as JSON, alone or in a code fence, and is not valid.
export function looksBroken(text) {
  const inner = text.trim().replace(/^```(?:json)?\s*\n([^]*?)\s*```$/, "$1");
  const opens = /^(\{\s*["']|\[\s*["{[])/.test(inner);
  const closes = /^"[^"\n]*"\s*:/.test(inner) && /[}\]]$/.test(inner);
  return (opens || closes) && tryParse(inner) === undefined;
}
