"""Reading and summarising take bounded memory, however large and many the traces are."""

from dataclasses import replace

import pytest

from goldtrace_collector import dead_letters
from goldtrace_collector.ingest import recent_traces
from goldtrace_collector.log.base import Record, Stream
from goldtrace_collector.log.span_events import decode_spans, encode_spans
from goldtrace_collector.store import spans as span_table
from goldtrace_collector.store import summaries
from goldtrace_schemas.events import encode_event
from goldtrace_traces.reading import summarize
from tests.support.agent_load import agent_spans, invented_conversation
from tests.support.server import local
from tests.support.spans import NOON_NS, feedback, trace_id, trace_spans


@pytest.fixture
def collector(home):
    with local(home) as opened:
        yield opened


@pytest.fixture
def reads(monkeypatch):
    """The bytes of span JSON in each read of the store."""
    sizes, read = [], span_table._read

    def measured(*arguments):
        found = read(*arguments)
        sizes.append(sum(len(r.json) + r.repeated_weight for rows in found.values() for r in rows))
        return found

    monkeypatch.setattr(span_table, "_read", measured)
    return sizes


def listed(collector):
    return collector.services.traces.list("default")


def test_a_trace_that_grows_is_never_read_back(collector, reads):
    spans = agent_spans(invented_conversation(0, steps=4), 0)
    spans.append(replace(spans[0], span_id="f" * 16, start_ns=spans[-1].end_ns))
    for count, span in enumerate(spans, 1):
        collector.add([span])
        assert listed(collector) == [summarize(spans[:count])]
    assert reads == []


def test_spans_that_another_projector_stored_count_too(collector):
    root, chat, tool = trace_spans(1)
    collector.add([root])
    (event,) = encode_spans("default", [chat], NOON_NS)
    span_table.insert_spans(collector.services.store, decode_spans(event.value))
    collector.add([tool])
    assert listed(collector) == [summarize([root, chat, tool])]


def test_late_spans_read_their_traces_back_a_page_at_a_time(collector, reads, monkeypatch):
    monkeypatch.setattr(recent_traces, "_MOST_BYTES", 0)
    monkeypatch.setattr(span_table, "PAGE_WEIGHT", 50_000)
    traces = [trace_spans(number, text="x" * 20_000) for number in range(6)]
    traces[5] += [replace(traces[5][0], span_id=f"{n:016x}", name="z") for n in range(1, 6)]
    collector.add([span for spans in traces for span in spans])
    collector.add([feedback(number, 1.0) for number in range(6)])
    whole = [summarize([*spans, feedback(number, 1.0)]) for number, spans in enumerate(traces)]
    assert listed(collector) == whole[::-1]

    asked = [trace_id(number) for number in (4, 9, 5, 0)]
    found = list(collector.services.traces.each("default", asked))
    assert [(each, trace and len(trace.spans)) for each, trace in found] == list(
        zip(asked, [3, None, 8, 3], strict=True)
    )
    assert len(reads) > 6
    assert max(reads) < 50_000


def test_a_trace_too_heavy_to_parse_is_listed_from_a_sample(collector, monkeypatch):
    monkeypatch.setattr(summaries, "MAX_SUMMARISED_WEIGHT", 100_000)
    root, chat, _ = trace_spans(1, user="ann")
    chat.attributes["small as JSON"] = [[]] * 2000
    collector.add([root, chat])
    opened = collector.api.get(f"/traces/{trace_id(1)}")
    assert (opened["user"], opened["replayable"]) == ("ann", False)
    assert "too much to add up" in opened["error"]


def test_an_event_that_the_store_would_refuse_is_set_aside(collector):
    impossible = encode_spans("default", trace_spans(1), -1)
    fields = {"project": "default", "hash": "0", "at_ns": -1, "body": b""}
    collector.services.log.append(Stream.SPANS, impossible)
    collector.services.log.append(Stream.CONTENT, [Record(encode_event("content", fields), b"k")])
    collector.add(trace_spans(2))
    assert len(dead_letters.waiting(collector.services.log)) == 2
    assert [summary.trace_id for summary in listed(collector)] == [trace_id(2)]
