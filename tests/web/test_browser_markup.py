import json
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from goldtrace_replay.runs.run_push import push_run
from goldtrace_schemas import attributes as names
from goldtrace_schemas.span import Span
from tests.curation.spans import workflow_spans
from tests.support.runs import make_run
from tests.web.browsing import ingest, known_as, too_wide

pytestmark = pytest.mark.browser

# Its start is short enough to outlast every cut that a table makes.
TAG = "\"'><i id=in>"
MARKUP = (
    f"{TAG}</textarea></title></select><img src=/planted onerror=alert(1)><script>alert(2)</script>"
)
LINK = "javascript:alert(3)"


def marked_up_spans():
    labels = dict.fromkeys([names.VERSION, names.USER, names.CONVERSATION], MARKUP)
    spans = workflow_spans(
        f"{MARKUP} \0 \ud800",
        {MARKUP: [MARKUP, LINK]},
        workflow=MARKUP,
        tags=[MARKUP],
        looked_up=MARKUP,
        feedback=0,
        extra=labels,
    )
    root = spans[0]
    spans[-1].attributes[names.FEEDBACK_COMMENT] = MARKUP
    messages = json.dumps([{"role": MARKUP, "parts": [{"type": "text", "content": MARKUP}]}])
    chat = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": MARKUP,
        "gen_ai.input.messages": messages,
        MARKUP: MARKUP,
    }
    found = {names.KIND: "retriever", names.OUTPUT: json.dumps([{"id": LINK, "content": MARKUP}])}
    child = {"start_ns": root.start_ns, "end_ns": root.end_ns, "parent_span_id": root.span_id}
    failed = {"status": "error", "status_message": MARKUP}
    return [
        *spans,
        Span(root.trace_id, "4" * 16, name=MARKUP, attributes=chat, **child, **failed),
        Span(root.trace_id, "5" * 16, name=MARKUP, attributes=found, **child),
    ]


def plant(server, folder):
    """The address of each page that then shows the markup."""
    waiting = workflow_spans(MARKUP, workflow=MARKUP, error=MARKUP)
    trace_id, _ = ingest(server, marked_up_spans(), waiting)
    remarks = {"note": MARKUP, "expected_behavior": MARKUP, "tags": [MARKUP]}
    review = {"trace_ids": [trace_id], "verdict": "approved", "reviewer": TAG, **remarks}
    server.api.post("/reviews", review)
    server.api.post("/datasets/marked/promote", {"workflows": [MARKUP], "author": TAG})
    [case] = server.api.get("/datasets/marked/cases")["cases"]
    edit = {"id": case["id"], "changes": {"expected": MARKUP}, "author": TAG}
    server.api.post("/datasets/marked/edit", edit)
    server.api.post("/reviews", review | {"verdict": "rejected", "reviewer": "another"})
    run = make_run(folder, [f"{MARKUP} wrong"])
    run.candidate.version = MARKUP
    push_run(run)
    grade = {"case_ids": ["c0"], "approved": False, "reviewer": TAG, "note": MARKUP}
    server.api.post(f"/runs/{run.id}/sign-offs", grade)
    server.api.post("/canaries/marked/start", {"force": True, "version": MARKUP})
    server.api.post("/canaries/marked/rollback", {"reason": MARKUP})
    query = urlencode({"workflow": MARKUP, "search": TAG, "user": MARKUP})
    return [
        f"/?{query}",
        f"/traces?{query}",
        f"/traces/{trace_id}",
        f"/review?{query}",
        "/reviews",
        "/conversations",
        f"/conversation?{urlencode({'id': MARKUP})}",
        f"/user?{urlencode({'id': MARKUP})}",
        "/datasets",
        *(f"/datasets/marked{tab}" for tab in ("", "/diff", "/versions", "/coverage")),
        f"/datasets/marked/case?id={case['id']}",
        "/runs",
        f"/runs/{run.id}",
        "/canaries",
        "/canaries/marked",
        f"/traces/{TAG}",
    ]


def test_markup_is_text_on_every_page_and_none_outgrows_a_phone(page, server, tmp_path):
    known_as(page, TAG)
    page.set_viewport_size({"width": 375, "height": 700})
    for address in plant(server, tmp_path):
        page.goto(address)
        if address.startswith("/review?"):
            expect(page.locator("#offer #input")).to_contain_text(MARKUP)
        for row in page.locator(".waterfall > details > summary").all():
            row.press("Enter")
        expect(page.locator(".waterfall [data-load]")).to_have_count(0)
        assert TAG in page.locator("main").inner_text(), address
        assert page.locator("#in, main img, main script, [href^=javascript]").count() == 0, address
        assert not too_wide(page), address


def test_the_policy_stops_a_script_even_if_escaping_failed(browser, server):
    with browser.new_page() as page:
        page.goto(f"{server.url}/docs")
        stopped = page.evaluate("""() => new Promise((resolve) => {
            document.addEventListener("securitypolicyviolation", () => resolve(true));
            window.ran = () => resolve(false);
            document.body.innerHTML = '<img src="/static/icon.svg" onload="ran()">';
        })""")
    assert stopped
