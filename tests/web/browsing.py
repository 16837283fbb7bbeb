"""Driving the app as a person does."""

from contextlib import contextmanager

from goldtrace_traces.importers import otlp_lines

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # Else each window starts renderers for its address bar, which cost more than most tests do.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton,"
    "PreloadTopChromeWebUI,SpareRendererForSitePerProcess,"
    # That option replaces Playwright's own, of which these keep it steady and off the network.
    "AvoidUnnecessaryBeforeUnloadCheckSync,PaintHolding,DestroyProfileOnBrowserClose,HttpsUpgrades,"
    "MediaRouter,OptimizationHints,NetworkTimeServiceQuerying,PreconnectToSearch,AimEnabled,"
    "LensOverlay,Translate",
]


@contextmanager
def watched_page(browser, url):
    """Fails on a script error, a breach of the page's policy, or a request to another host."""
    faults = []
    with browser.new_context(base_url=url) as context:
        context.set_default_timeout(60_000)
        context.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("dialog", lambda box: box.accept() if box.type == "confirm" else faults.append(box))
        yield page
    assert not faults, faults


def ingest(server, *traces):
    """The ids of the traces, once they can be read."""
    body = b"".join(map(otlp_lines, traces))
    server.http.post("/api/v1/trace-files", content=body).raise_for_status()
    server.settle()
    return [spans[0].trace_id for spans in traces]


def known_as(page, name):
    page.add_init_script(f"location.host && localStorage.setItem('goldtrace.reviewer', {name!r})")


def too_wide(page):
    """What reaches past the right edge of the window, if the page or a table scrolls sideways."""
    page.wait_for_load_state()  # A heading can be read before the style sheet has arrived.
    return page.evaluate("""() => {
        const boxes = [document.documentElement, ...document.querySelectorAll(".scroll, nav")];
        if (boxes.every((box) => box.scrollWidth <= box.clientWidth)) return [];
        const all = [...document.querySelectorAll("body *")];
        const past = all.filter((each) => each.getBoundingClientRect().right > innerWidth);
        return ["scrolls", ...past.slice(-6).map((each) => each.outerHTML.slice(0, 120))];
    }""")


def edit_as_json(page):
    page.get_by_role("button", name="Edit as JSON").last.click()
    return page.get_by_label("Expected output")


def review(server, trace_id, verdict, reviewer="A", **remarks):
    body = {"trace_ids": [trace_id], "verdict": verdict, "reviewer": reviewer, **remarks}
    server.api.post("/reviews", body)


def push(page, name):
    """Clicks the button with this name, and waits until its work is done."""
    page.get_by_role("button", name=name).click()
    page.locator("body:not([aria-busy])").wait_for()


def press(page, key):
    """Keys are ignored while the last one is at work, so this waits for it."""
    page.keyboard.press(key)
    page.locator("body:not([aria-busy])").wait_for()
