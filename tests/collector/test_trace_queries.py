import json
import time

import pytest

from goldtrace_collector.store import traces
from goldtrace_collector.store.traces import arrival_cursor
from goldtrace_schemas.errors import GoldtraceError, NotFoundError
from tests.support.server import local
from tests.support.spans import NOON_NS, feedback, trace_id, trace_spans

ODD_TEXT = 'it\'s 100% "sure" \\ %(project)s {x:String} $1 \x00 end'


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with local(tmp_path_factory.mktemp("home")) as opened:
        opened.services.store.command("SYSTEM STOP MERGES")
        # Children first, so that the table holds a superseded row for each of these.
        opened.add(trace_spans(2)[1:] + trace_spans(3)[1:])
        opened.add(
            [
                *trace_spans(1, text="Café Ünïcode 😀", version="v1", user="u1", tags='["vip"]'),
                *trace_spans(2, text=json.dumps({"deep": "naïve <b>"}), error="boom"),
                *trace_spans(3, text=ODD_TEXT, workflow=ODD_TEXT, conversation="c3"),
                *trace_spans(4, model="own-model", text="two\nlines"),
                *trace_spans(0x51, start_ns=NOON_NS, text="hi\\u0064den"),
                *trace_spans(0x52, start_ns=NOON_NS),
            ]
        )
        opened.add([feedback(1, 1.0), feedback(2, 0.0)])
        opened.add(trace_spans(9, text="Café"), project="other")
        yield opened


def numbers(page):
    return [int(trace["trace_id"][:8], 16) for trace in page["traces"]]


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({}, [4, 3, 2, 1, 0x52, 0x51]),
        ({"workflow": ODD_TEXT}, [3]),
        ({"workflow": "' OR 1=1 --"}, []),
        ({"version": "v1", "user": "u1"}, [1]),
        ({"conversation": "c3"}, [3]),
        ({"tag": "vip"}, [1]),
        ({"model": "own-model"}, [4]),
        ({"errors": True}, [2]),
        ({"errors": False}, [4, 3, 1, 0x52, 0x51]),
        ({"feedback": "negative"}, [2]),
        ({"feedback": "positive"}, [1]),
        ({"feedback": "none"}, [4, 3, 0x52, 0x51]),
        ({"since": "2026-03-01T12:00:02Z", "until": "2026-03-01T13:00:04+01:00"}, [3, 2]),
        ({"since": "0001-01-01", "until": "9999-01-01", "tag": "vip"}, [1]),
        ({"search": "CAFÉ ünï"}, [1]),
        ({"search": "😀"}, [1]),
        ({"search": "naïve <b>"}, [2]),
        ({"search": ODD_TEXT}, [3]),
        ({"search": "two\nlines"}, [4]),
        ({"search": "BOOM"}, [2]),
        ({"search": "hidden"}, [0x51]),
        ({"search": trace_id(4)}, [4]),
        ({"search": "a.example", "errors": True}, [2]),
        ({"search": "a.exam.le"}, []),
        ({"search": "status"}, []),
    ],
)
def test_filters(collector, wanted, expected):
    assert numbers(collector.api.get("/traces", **wanted)) == expected


@pytest.mark.parametrize("wanted", [{"limit": 1}, {"limit": 3}, {"limit": 2, "search": "done"}])
def test_pages_hold_each_trace_once(collector, wanted, monkeypatch):
    monkeypatch.setattr(traces, "_SEARCHED_FIRST", 2)
    pages = [collector.api.get("/traces", **wanted)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(collector.api.get("/traces", cursor=cursor, **wanted))
    assert [number for page in pages for number in numbers(page)] == [4, 3, 2, 1, 0x52, 0x51]
    assert len(pages) == 6 // wanted["limit"]


@pytest.mark.parametrize(
    "wanted", [{"cursor": "x"}, {"limit": 0}, {"since": "soon"}, {"feedback": "x"}, {"usr": "u1"}]
)
def test_a_bad_filter_is_named(collector, wanted):
    response = collector.http.get("/api/v1/traces", params=wanted)
    assert response.status_code == 400
    assert next(iter(wanted)) in response.json()["error"]


def test_a_trace_has_its_calls_and_an_unknown_price_is_not_zero(collector):
    trace = collector.api.get(f"/traces/{trace_id(4).upper()}")
    assert trace["usage"] == {"input_tokens": 100, "output_tokens": 20, "cached_input_tokens": 0}
    assert (trace["cost_usd"], trace["error"], trace["replayable"]) == (None, None, True)
    assert [(call["name"], call["result"]) for call in trace["tool_calls"]] == [("lookup", 7)]
    assert collector.api.get("/traces", model="own-model")["traces"][0]["cost_usd"] is None


def test_a_prefix_must_be_unique(collector):
    assert collector.api.get("/traces/00000051")["trace_id"] == trace_id(0x51)
    with pytest.raises(GoldtraceError, match="more digits"):
        collector.api.get("/traces/0000005")


def test_another_projects_trace_is_unknown(collector):
    with pytest.raises(NotFoundError):
        collector.api.get(f"/traces/{trace_id(9)}")
    assert collector.api.get("/status") == {"spans": 18, "traces": 6, "lag": 0}
    assert list(collector.services.traces.get_many("other", [trace_id(1), trace_id(9)])) == [
        trace_id(9)
    ]


def test_following_yields_what_arrives_after_the_cursor(collector):
    store = collector.services.traces
    cursor = arrival_cursor(time.time_ns())
    collector.add(trace_spans(8) + trace_spans(7, start_ns=5), project="followed")
    assert store.follow("followed", cursor, settled_ns=0) == ([], cursor)
    seen = []
    for _ in range(3):
        found, cursor = store.follow("followed", cursor, time.time_ns(), limit=1)
        seen += [summary.trace_id for summary in found]
    assert seen == [trace_id(7), trace_id(8)]
