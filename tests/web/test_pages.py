"""The pages as HTML, without a browser."""

import html
import re
import subprocess
import sys

import pytest

from goldtrace_schemas.span import Span
from tests.curation.spans import workflow_spans
from tests.support.server import local
from tests.support.spans import trace_id, trace_spans
from tests.traces.captures import CAPTURES
from tests.web.chats import assistant, called, turn_spans, user


@pytest.fixture
def collector(home):
    with local(home) as opened:
        yield opened


def read(collector, address, status=200):
    response = collector.http.get(address, headers={"Accept": "text/html"})
    assert response.status_code == status, response.text
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    return response.text


def words(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def test_empty_pages_say_what_to_do_next(collector):
    for address, advice in {
        "/": "goldtrace.init(",
        "/traces": "goldtrace traces import",
        "/traces?search=x": "clear the filters",
        "/review": "goldtrace.init(",
        "/reviews": "The queue",
        "/reviews/skipped": "Nothing is skipped",
        "/conversations": "goldtrace.annotate(",
        "/datasets": "goldtrace dataset import",
        "/runs": "goldtrace replay",
        "/canaries": "goldtrace canary start",
    }.items():
        assert advice in words(read(collector, address))


def test_a_bad_address_gets_a_page_that_names_the_problem(collector):
    for address, status, problem in [
        ("/traces/abc", 404, "No trace has the id abc"),
        ("/traces?since=yesterday", 400, "since:"),
        ("/traces?cursor=1", 400, "is not a cursor"),
        ("/?period=1y", 400, "choose one of 1h"),
        ("/?since=2999-01-01", 400, "must be earlier"),
        ("/runs?offset=-1", 400, "offset:"),
        ("/datasets/a.b", 400, "does not name a dataset"),
        ("/datasets/absent/diff", 404, "absent"),
        ("/conversation?id=absent", 404, "No stored trace has the conversation absent"),
        ("/promotion?request=1", 400, "request:"),
        ("/runs/absent", 404, "absent"),
        ("/canaries/absent", 404, "absent"),
        ("/nowhere", 404, "Nothing is here"),
    ]:
        assert problem in words(read(collector, address, status))
    assert "error" in collector.http.get("/api/v1/nowhere", headers={"Accept": "text/html"}).json()


def test_every_library_s_trace_is_readable_down_to_each_span(collector):
    collector.add([span for capture in CAPTURES.values() for span in capture.spans()])
    for name, capture in CAPTURES.items():
        truth = capture.truth
        page = read(collector, f"/traces/{truth['trace_id']}")
        spans = re.findall('data-load="(/traces/[^"]+)"', page)
        assert len(spans) == truth["span_count"], name
        shown = words(page.partition("<aside")[0])
        wanted = [truth["model"], truth["input_contains"], truth["output_contains"]]
        for text in filter(None, wanted + [call["name"] for call in truth["tool_calls"]]):
            assert text in shown, name
        if name in ("langgraph-openinference", "vercel-ai-7", "otel-genai-openai-events"):
            assert all("Attributes" in read(collector, span) for span in spans)


def test_paging_keeps_the_filters_and_reaches_every_trace_once(collector):
    collector.add([s for n in range(120) for s in trace_spans(n, error="boom" * (n % 2))])
    address, seen = "/traces?errors=true&workflow=&utm=x", []
    while address:
        page = read(collector, address)
        seen += re.findall('class="row" href="/traces/([^"]+)"', page)
        older = re.search('rel="next" href="([^"]+)"', page)
        address = older and html.unescape(older[1])
    assert seen == [trace_id(n) for n in range(119, 0, -2)]
    assert collector.http.get(f"/traces?search={trace_id(4)}").url.path == f"/traces/{trace_id(4)}"


def test_odd_and_huge_values_are_shown_within_bounds(collector):
    nested = "deepest"
    for _ in range(40):
        nested = {"in": [nested]}
    given = {"odd": "a\0b\ud800", "nested": nested, "long": "x" * 3_000_000, "last": 2**53 + 1}
    spans = workflow_spans(given, [{"n": n} for n in range(50_000)])
    whole_id = spans[0].trace_id
    # Each is the parent of the one before, and the last closes the cycle.
    spans += [Span(whole_id, f"{n + 1:016x}", f"{(n + 1) % 1500 + 1:016x}") for n in range(1500)]
    collector.add(spans)
    page = read(collector, f"/traces/{whole_id}")
    assert len(page) < 1_000_000
    for text in (
        "a␀b",
        "deepest",
        str(2**53 + 1),
        "more characters",
        "more items",
        "501 more spans",
    ):
        assert text in words(page)
    assert "Too long to edit here" in page
    assert "more spans" not in read(collector, f"/traces/{whole_id}?whole=spans")


def test_each_model_call_shows_only_what_is_new(collector):
    [spans] = turn_spans([user("Find it"), *called("find", {}, "Here"), assistant("Found")], "c")
    collector.add(spans)
    page = read(collector, f"/traces/{spans[0].trace_id}/spans/{spans[-1].span_id}")
    repeated, _, new = page.partition("Attributes")[0].rpartition("</details>\n<div")
    assert "2 messages that an earlier step had too" in repeated and "Find it" in repeated
    assert "Find it" not in new and "Here" in new and "Found" in new


def test_search_forgives_spacing_and_quotes_and_reads_only_what_was_recorded(collector):
    texts = ["I can't reset my password", "It won\u2019t\u00a0start", 'Say "hi"\nnow', "Order 4521"]
    spans = [span for text in texts for span in workflow_spans(text)]
    usage = {"gen_ai.usage.input_tokens": 4521}
    times = {"start_ns": 1_764_521_000_000_000_000, "end_ns": 1_764_521_000_000_000_001}
    elsewhere = {"attributes": usage, "resource": {"process.pid": 4521, "host": "a}4521"}}
    collector.add([*spans, Span("4521" * 8, "4521" * 4, name="chat", **times, **elsewhere)])
    for search, found in {
        "reset my password ": texts[:1],
        " reset  my": texts[:1],
        "CAN\u2019T": texts[:1],
        "won't start": texts[1:2],
        "\u201chi\u201d now": texts[2:3],
        "4521": texts[3:],
        "4521" * 8: [""],
    }.items():
        listed = collector.api.get("/traces", search=search)["traces"]
        assert [each["input_preview"].split() for each in listed] == [t.split() for t in found], (
            search
        )


def test_with_keys_on_the_empty_page_says_which_key_to_make(collector):
    secret = collector.api.post("/keys", {"project": "shop", "scopes": ["read"]})["key"]
    page = collector.http.get("/", headers={"Authorization": f"Bearer {secret}"}).text
    assert "keys create --project shop --scope ingest" in page and "GOLDTRACE_API_KEY" in page


def test_clocks_far_from_now_leave_the_overview_on_real_traffic(collector):
    collector.add(trace_spans(1) + trace_spans(2, start_ns=1) + trace_spans(3, start_ns=9 * 10**18))
    assert "Traces 1 " in words(read(collector, "/"))
    assert "Traces 3 " in words(read(collector, "/?since=0001-01-01&until=9999-01-01"))
    assert read(collector, "/traces").count('class="row"') == 3


def test_the_overview_counts_each_trace_once_and_unknown_cost_as_unknown(collector):
    priced = trace_spans(0, version="v1") + trace_spans(60, version="v1", error="boom")
    collector.add(priced + trace_spans(61, version="v2", model="our-own"))
    collector.add(priced)
    overview = collector.api.get("/overview")
    old, new = overview["versions"]
    assert (overview["traces"], overview["errors"], overview["unpriced"]) == (3, 1, 1)
    assert (old["version"], old["median_latency_ms"]) == ("v1", 500)
    assert [(each["start"], each["errors"]) for each in old["buckets"]] == [
        ("2026-03-01T12:00:00Z", 0),
        ("2026-03-01T12:01:00Z", 1),
    ]
    assert (
        old["cost_usd"] == overview["cost_usd"] == pytest.approx(2 * (100 * 0.15 + 20 * 0.6) / 1e6)
    )
    assert new["cost_usd"] is new["buckets"][0]["cost_usd"] is None
    assert collector.api.get("/overview", workflow="other")["versions"] == []
    shown = words(read(collector, "/"))
    assert "≥ $0.000054 not known for 1 trace" in shown
    assert "v2 1 0% 500 ms 500 ms unknown unknown" in shown


def test_an_erased_case_leaves_a_visible_gap(collector):
    spans = workflow_spans("a private question")
    collector.add(spans)
    whole_id = spans[0].trace_id
    collector.api.post(
        "/reviews", {"trace_ids": [whole_id], "verdict": "approved", "reviewer": "r"}
    )
    collector.api.post("/datasets/gaps/promote")
    [case] = collector.api.get("/datasets/gaps/cases")["cases"]
    collector.http.delete(f"/api/v1/traces/{whole_id}?erase_copies=true").raise_for_status()
    for address, gap in {
        "/datasets/gaps": "was erased along with its trace",
        f"/datasets/gaps/case?id={case['id']}": "This case was erased",
        "/datasets/gaps/diff": "An erased case",
        "/reviews": "no longer stored",
    }.items():
        page = read(collector, address)
        assert gap in page and "private question" not in page


def test_the_reference_lists_every_route_and_links_only_to_types_that_it_has(collector):
    page = read(collector, "/docs")
    paths = collector.http.get("/api/v1/openapi.json").json()["paths"]
    assert "/traces" not in paths
    assert all(f"<code>{path}</code>" in page for path in paths)
    assert set(re.findall('href="#([^"]+)"', page)) <= set(re.findall(' id="([^"]+)"', page))


def test_commands_load_nothing_heavy_for_the_pages():
    script = "import sys, goldtrace_collector.web.routes; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert not {b"jinja2", b"scipy"} & set(loaded.stdout.split())
