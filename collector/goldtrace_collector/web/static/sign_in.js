// A link followed from another site arrives without the session cookie, though the browser has one.
const { ok } = await fetch("/api/v1/session");
const [arrival] = performance.getEntriesByType("navigation");
if (ok && arrival.type !== "reload") location.reload();
