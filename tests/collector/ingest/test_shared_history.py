"""An agent's history is stored once for the calls of a request, and each span comes back whole."""

import json
from dataclasses import replace

import pytest

from goldtrace_collector import dead_letters
from goldtrace_collector.log.base import Record, Stream
from goldtrace_collector.log.span_events import decode_spans, encode_spans
from goldtrace_collector.log.span_rows import to_span
from goldtrace_collector.store import spans as span_table
from goldtrace_schemas.events import decode_event, encode_event
from goldtrace_schemas.span import Span
from goldtrace_traces.reading import read_trace, summarize
from tests.deletion.traces_on_disk import listed, purge, streams_holding, tables_holding
from tests.support.agent_load import agent_spans, invented_conversation
from tests.support.server import local
from tests.support.spans import NOON_NS


@pytest.fixture
def collector(home):
    with local(home) as opened:
        yield opened


def conversation(ticket=0):
    return agent_spans(invented_conversation(0), ticket)


def stored(collector):
    store = collector.services.store
    store.command("OPTIMIZE TABLE spans FINAL")
    return store.query("SELECT count(), sum(length(json)) FROM spans")[0]


def assert_opens_whole(collector, spans):
    traces = collector.services.traces
    assert traces.get("default", spans[0].trace_id) == read_trace(spans)
    assert summarize(spans) in traces.list("default")


def test_a_conversation_takes_a_fraction_of_its_size_and_no_more_when_it_is_sent_again(collector):
    spans = conversation()
    collector.add(spans)
    rows, size = stored(collector)
    assert size < sum(len(json.dumps(span.attributes)) for span in spans) / 4
    collector.add(spans)
    assert stored(collector) == (rows, size)
    assert collector.api.get("/status") == {"spans": len(spans), "traces": 1, "lag": 0}
    assert_opens_whole(collector, spans)


def test_a_later_copy_of_the_last_call_takes_nothing_from_the_earlier_ones(collector):
    spans = conversation()
    collector.add(spans)
    assert spans[-2].name == "ChatCompletion"
    spans[-2] = replace(spans[-2], attributes={"input.value": "something else"})
    collector.add([spans[-2]])
    stored(collector)
    assert_opens_whole(collector, spans)


def test_every_page_of_a_trace_has_the_bases_that_it_needs(collector):
    spans = conversation()
    collector.add(spans[:8])
    collector.add(spans[8:])
    pages = span_table.span_pages(collector.services.store, "default", [spans[0].trace_id], 3)
    read = [to_span(row) for page in pages for row in page[spans[0].trace_id]]
    assert sorted(read, key=repr) == sorted(spans, key=repr)


@pytest.mark.parametrize("word", ["fine", "很好", "padded" + " " * 40, "apart" + "\n" * 30])
def test_a_search_finds_a_phrase_that_runs_from_shared_text_into_a_spans_own(collector, word):
    shared = f"{word} " * 2000
    phrase = f"{word.strip()} " * (190 // (len(word.strip()) + 1)) + "zeppelin"
    texts = [json.dumps(shared + end) for end in ("zeppelin", "airship, and then some")]
    spans = [Span("1" * 32, f"{n + 1:016x}", attributes={"a": t}) for n, t in enumerate(texts)]
    collector.add(spans)
    assert stored(collector)[0] == 3
    assert listed(collector.api, search=phrase) == {"1" * 32}


def test_a_search_does_not_match_the_numbers_that_lead_to_a_base(collector):
    spans = [Span("1" * 32, end * 16, attributes={"a": "text " * 2000 + end}) for end in "ab"]
    collector.add(spans)
    [row, _] = decode_spans(encode_spans("default", spans, NOON_NS)[0].value)
    assert listed(collector.api, search=str(json.loads(row.json)["base_starts"]["a"])) == set()


def test_deleting_a_trace_takes_its_base_and_leaves_anothers(collector):
    gone, kept = conversation("erase-me"), conversation("keep-me")
    collector.add([*gone, *kept])
    assert "spans" in tables_holding(collector.services, "erase-me")
    collector.api.post("/deletions", {"trace_ids": [gone[0].trace_id]})
    purge(collector.api)
    assert tables_holding(collector.services, "erase-me") == set()
    assert_opens_whole(collector, kept)


def test_an_event_without_its_base_is_set_aside_and_can_be_erased(collector):
    gone, kept = conversation("erase-me"), conversation("keep-me")
    collector.add(gone[-1:])
    fields = decode_event("spans", encode_spans("default", [*gone, *kept], NOON_NS)[0].value)
    fields["spans"][-1]["base_id"] = "f" * 32
    collector.services.log.append(Stream.SPANS, [Record(encode_event("spans", fields))])
    collector.services.projector.catch_up()
    [letter] = dead_letters.describe(collector.services.log)
    assert "lacks its base" in letter.reason
    collector.api.post("/deletions", {"trace_ids": [gone[0].trace_id]})
    purge(collector.api)
    assert streams_holding(collector.services, "erase-me") == set()
    [left] = dead_letters.waiting(collector.services.log).values()
    items = decode_event("spans", decode_event("dead_letter", left)["value"])["spans"]
    assert items[len(gone) + 1 :] == fields["spans"][len(gone) + 1 :]


def test_text_that_json_cannot_hold_is_repaired_in_a_base_too():
    attributes = {"a\ud800": "one", "a\ud801": "two"}  # noqa: F601
    attributes |= {"b": "\ud800 text " * 500, "c": "last"}
    spans = [Span("1" * 32, digit * 16, attributes=dict(attributes)) for digit in "ab"]
    rows = decode_spans(encode_spans("default", spans, NOON_NS)[0].value)
    expected = {"a\ufffd": "two", "b": "\ufffd text " * 500, "c": "last"}
    assert [(bool(row.base), to_span(row).attributes) for row in rows] == [(True, expected)] * 2


def test_bases_that_later_copies_left_behind_are_not_read(collector, monkeypatch):
    for version in range(5):
        text = f"version {version} " * 500
        spans = [Span("1" * 32, digit * 16, attributes={"a": text}) for digit in "ab"]
        collector.add(spans)
    read, with_bases = [], span_table.with_bases
    monkeypatch.setattr(
        span_table, "with_bases", lambda rows: read.extend(rows) or with_bases(rows)
    )
    assert_opens_whole(collector, spans)
    assert len(read) == 3


def test_a_span_whose_base_is_gone_is_called_damage(collector):
    spans = conversation()
    collector.add(spans)
    collector.services.store.command("DELETE FROM spans WHERE base_id = span_id")
    reply = collector.http.get(f"/api/v1/traces/{spans[0].trace_id}")
    assert reply.status_code == 503
    assert "lacks its base. Restore a backup" in reply.text
    collector.services.projector._recent.take("default", spans[0].trace_id)
    collector.add([replace(spans[1], span_id="f" * 16), *conversation()])
    errors = [summary.error for summary in collector.services.traces.list("default")]
    assert errors.count(None) == 1
    assert "Goldtrace could not read this trace (DamagedError)." in errors


def test_a_base_does_not_hold_a_swollen_trace_in_one_event(collector):
    spans = [replace(span, resource={"a": "r " * 100_000}) for span in conversation()]
    records = encode_spans("default", spans, NOON_NS)
    assert max(len(record.value) for record in records) < 1_100_000
    assert sum(record.weight for record in records) == len(spans)
    collector.add(spans)
    assert stored(collector)[0] == len(spans) + 1
    assert_opens_whole(collector, spans)


def test_a_base_larger_than_an_event_is_written_once():
    spans = [Span("1" * 32, digit * 16, attributes={"a": "word " * 200_000}) for digit in "abcdef"]
    assert len(encode_spans("default", spans, NOON_NS)) == 1


def test_no_span_can_take_the_place_of_a_base(collector):
    spans = conversation()
    [base, *_] = [row.base for row in decode_spans(encode_spans("", spans, 1)[0].value) if row.base]
    spans.append(replace(spans[1], span_id=base.id[:16]))
    collector.add(spans)
    stored(collector)
    assert_opens_whole(collector, spans)


@pytest.mark.parametrize(
    "texts",
    [["[" + "{}," * 5000 + "{}]"] * 8, ["word " * 3000] * 20 + ["word " * 10_000]],
    ids=["many objects", "a much longer last call"],
)
def test_a_trace_weighs_about_the_same_whether_or_not_its_spans_share_a_base(collector, texts):
    shared, apart = (
        [Span(digit * 32, f"{n + 1:016x}", attributes={"a": text}) for n, text in enumerate(texts)]
        for digit in "12"
    )
    collector.add(shared)
    collector.add([replace(span, name=span.span_id) for span in apart])
    assert stored(collector)[0] == 2 * len(texts) + 1
    one, other = span_table.extents(
        collector.services.store, "default", ["1" * 32, "2" * 32]
    ).values()
    assert one.weight == pytest.approx(other.weight, rel=0.1)
