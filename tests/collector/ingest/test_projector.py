import gc
import itertools
import threading
import time
import weakref
from dataclasses import replace
from types import SimpleNamespace

import pytest

from goldtrace_collector import feed
from goldtrace_collector.ingest import early_summaries, projector
from goldtrace_collector.log.base import Record, Stream
from goldtrace_collector.log.span_events import decode_spans, encode_spans
from goldtrace_collector.log.watermark import Reading
from goldtrace_collector.store import summaries
from goldtrace_collector.store.migrate import migrate
from goldtrace_collector.store.trace_filter import TraceFilter
from goldtrace_collector.store.traces import arrival_cursor
from goldtrace_schemas.errors import GoldtraceError, UnavailableError
from goldtrace_schemas.events import decode_event
from goldtrace_traces.importers import read_otlp_lines
from goldtrace_traces.reading import summarize
from tests.support.server import local, wait_until
from tests.support.spans import NOON_NS, SECOND_NS, feedback, trace_id, trace_spans


@pytest.fixture
def collector(home):
    with local(home, max_unreadable_run=3) as opened:
        # Every result must hold before any merge.
        opened.services.store.command("SYSTEM STOP MERGES")
        yield opened


def listed(collector):
    return collector.services.traces.list("default")


def test_a_summary_is_right_whatever_the_order_of_its_spans(collector):
    orders = list(itertools.permutations(range(4)))
    traces = [[*trace_spans(n), feedback(n, 0.25)] for n in range(len(orders))]
    for turn in [0, 1, 2, 3, 1]:
        collector.add([spans[order[turn]] for spans, order in zip(traces, orders, strict=True)])
    assert listed(collector) == [summarize(spans) for spans in reversed(traces)]
    assert collector.api.get("/status") == {"spans": 72, "traces": 24, "lag": 0}


def test_the_fuller_summary_wins_when_a_slow_projector_writes_last(collector):
    spans = trace_spans(1)
    (early,) = encode_spans("default", spans[1:], NOON_NS)
    collector.services.projector.project_event(Stream.SPANS, early.value)
    collector.add(spans[:1])
    stale = {trace_id(1): summaries.HeldTrace(trace_id(1)).add(decode_spans(early.value)).derive()}
    summaries.write_summaries(collector.services.store, "default", stale)
    assert listed(collector) == [summarize(spans)]


def test_the_receivers_summary_is_used_only_for_exactly_its_spans(collector, monkeypatch):
    derived = []
    monkeypatch.setattr(
        summaries, "summarize", lambda spans: derived.append(spans) or summarize(spans)
    )
    whole, split = trace_spans(1), trace_spans(2)
    collector.services.intake.accept("default", whole + split[1:])
    collector.add(split[:1])
    assert listed(collector) == [summarize(split), summarize(whole)]
    assert [spans[0].trace_id for spans in derived] == [trace_id(2)]


def test_the_last_copy_of_a_span_counts_in_list_and_detail(collector):
    collector.add(trace_spans(1, text="draft"))
    collector.add(trace_spans(1, text="final")[:1])
    assert [summary.input_preview for summary in listed(collector)] == ["final"]
    assert collector.api.get(f"/traces/{trace_id(1)}")["input"] == "final"


def test_feedback_alone_is_no_trace_and_orphans_are_an_incomplete_one(collector):
    collector.add([feedback(1, 1.0), *trace_spans(2)[1:]])
    assert [(s.trace_id, s.complete) for s in listed(collector)] == [(trace_id(2), False)]
    assert collector.http.get(f"/api/v1/traces/{trace_id(1)}").status_code == 404


def test_wild_clocks_wrap_no_date_and_add_no_partition(collector):
    for number, start in enumerate([0, NOON_NS, 2**63 - 10**9, 10_420_000_000 * 10**9]):
        collector.add(trace_spans(number, start_ns=start))
    years = [trace["started_at"][:4] for trace in collector.api.get("/traces")["traces"]]
    assert years == ["2300", "2262", "2026", "1970"]
    query = "SELECT uniqExact(partition) FROM system.parts WHERE table = 'spans'"
    query += " AND database = currentDatabase()"
    assert collector.services.store.query(query)[0][0] == 1


def test_a_failing_store_is_retried_and_nothing_is_committed_or_diverted(collector):
    services, stopping = collector.services, threading.Event()
    services.store.command("RENAME TABLE traces TO away")
    services.intake.accept("default", trace_spans(1))
    thread = threading.Thread(target=services.projector.run, args=[Stream.SPANS, stopping])
    thread.start()
    try:
        wait_until(lambda: services.projector.problems)
        assert collector.http.get("/readyz").status_code == 503
        assert services.log.lag(Stream.SPANS) == 3
        services.store.command("RENAME TABLE away TO traces")
        wait_until(lambda: collector.http.get("/readyz").is_success)
    finally:
        stopping.set()
        thread.join()
    assert collector.api.get("/status") == {"spans": 3, "traces": 1, "lag": 0}
    assert services.log.read(Stream.DEAD_LETTERS) == []


def test_an_unreadable_event_is_set_aside_and_its_neighbours_are_stored(collector):
    collector.services.log.append(Stream.SPANS, [Record(b"junk"), Record(b"junk")])
    collector.add(trace_spans(1))
    (letter,) = collector.services.log.read(Stream.DEAD_LETTERS)
    assert decode_event("dead_letter", letter.record.value)["value"] == b"junk"
    assert collector.api.get("/status") == {"spans": 3, "traces": 1, "lag": 0}


def test_a_run_of_unreadable_events_stops_the_projector(collector):
    services = collector.services
    services.log.append(Stream.SPANS, [Record(b"one"), Record(b"two")])
    services.projector.catch_up()
    services.log.append(Stream.SPANS, [Record(b"three")])
    services.intake.accept("default", trace_spans(1))
    services.projector.run(Stream.SPANS, threading.Event())
    assert len(services.log.read(Stream.DEAD_LETTERS)) == 2
    assert services.log.lag(Stream.SPANS) == 4
    assert "MAX_UNREADABLE_RUN" in collector.http.get("/readyz").json()["error"]
    assert "goldtrace_projector_stopped 1.0" in collector.http.get("/metrics").text
    with pytest.raises(projector.ProjectorStoppedError):
        services.projector.catch_up()


def test_a_trace_that_breaks_the_reader_is_kept_and_a_newer_reader_mends_it(collector, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(summaries, "summarize", lambda spans: 1 / 0)
        patch.setattr(early_summaries, "summarize", lambda spans: 1 / 0)
        collector.add(trace_spans(1))
    assert "could not read" in listed(collector)[0].error
    cursor = arrival_cursor(time.time_ns())
    monkeypatch.setattr(summaries, "READER_VERSION", summaries.READER_VERSION + 1)
    summaries.refresh_outdated(collector.services.store)
    assert listed(collector) == [summarize(trace_spans(1))]
    assert collector.services.traces.follow("default", cursor, time.time_ns())[0] == []


def test_a_summary_derived_again_replaces_its_equal(collector, monkeypatch):
    collector.add(trace_spans(1))
    monkeypatch.setattr(summaries, "summarize", lambda spans: replace(summarize(spans), cost_usd=9))
    summaries.derive_again(collector.services.store, "default", [trace_id(1)])
    assert [summary.cost_usd for summary in listed(collector)] == [9]


def test_a_filter_never_matches_a_superseded_summary(collector):
    collector.add([*trace_spans(1), replace(feedback(1, 0.0), start_ns=NOON_NS)])
    collector.add([feedback(1, 1.0)])
    assert collector.api.get("/traces", feedback="negative")["traces"] == []
    assert len(collector.api.get("/traces", feedback="positive")["traces"]) == 1


def test_absurd_token_counts_do_not_stop_the_batch(collector):
    root, chat, _ = trace_spans(1)
    chat.attributes["gen_ai.usage.input_tokens"] = 2**63 - 1
    copies = [replace(chat, span_id=f"{n:016x}", start_ns=chat.end_ns + n) for n in range(1, 5)]
    collector.add([root, chat, *copies, *trace_spans(2)])
    assert len(listed(collector)) == 2


def test_tables_sync_what_the_log_is_trimmed_behind(collector):
    query = "SELECT name FROM system.tables WHERE engine_full LIKE '%fsync_after_insert = 1%'"
    with collector.services.store.client() as client:
        assert {"spans", "traces", "content"} <= {row[0] for row in client.query(query).result_rows}


def test_a_store_from_a_newer_release_is_refused(collector):
    collector.services.store.insert("migrations", {"number": "UInt32"}, [[9999]])
    with pytest.raises(GoldtraceError, match=r"store has format 9999.*Upgrade"):
        migrate(collector.services.store)


def test_content_is_readable_at_once_and_stays_erased(collector):
    services = collector.services
    kept, erased = services.content.put("default", [b"\xff\x00kept", b"private"])
    old_events = [entry.record.value for entry in services.log.read(Stream.CONTENT)]
    assert services.content.get("default", [erased, "unknown"]) == {erased: b"private"}
    assert services.content.get("other", [kept]) == {}
    services.store.command("SYSTEM START MERGES")
    services.content.erase("default", [erased])
    assert not any(b"private" in e.record.value for e in services.log.read(Stream.CONTENT))
    assert services.store.query("SELECT count() FROM content WHERE body = 'private'")[0][0] == 0
    for event in old_events:
        services.projector.project_event(Stream.CONTENT, event)
    assert services.content.get("default", [kept, erased]) == {kept: b"\xff\x00kept"}
    services.content.put("default", [b"private"])
    services.projector.catch_up()
    assert services.content.get("default", [erased]) == {erased: b"private"}


def test_content_that_only_reached_the_log_is_projected(collector):
    services = collector.services
    services.store.command("RENAME TABLE content TO away")
    with pytest.raises(UnavailableError):
        services.content.put("default", [b"body"])
    services.store.command("RENAME TABLE away TO content")
    services.projector.catch_up()
    assert services.store.query("SELECT body FROM content")[0][0] == "body"


def test_a_trace_that_never_ends_is_not_read_whole_for_every_new_span(collector, monkeypatch):
    monkeypatch.setattr(summaries, "MAX_SUMMARISED_SPANS", 20)
    monkeypatch.setattr(summaries, "_SAMPLED_SPANS", 5)
    step = trace_spans(1, user="ann")[0]
    endless = [replace(step, span_id=f"{n:016x}", parent_span_id="e" * 16) for n in range(1, 41)]
    collector.add(endless[:20])
    collector.add(endless[:10])
    assert listed(collector) == [summarize(endless[:20])]
    read = []
    monkeypatch.setattr(
        summaries, "summarize", lambda spans: read.append(len(spans)) or summarize(spans)
    )
    collector.add(endless[20:30] + trace_spans(2)[1:])
    collector.add(endless[29:] + trace_spans(2)[:1])
    ordinary, summary = listed(collector)
    assert ordinary == summarize(trace_spans(2))
    assert (summary.span_count, summary.user, summary.cost_usd) == (40, "ann", None)
    assert "over 20 spans" in summary.error
    assert 0 < max(read) <= 11  # what a batch itself brings

    opened = collector.api.get(f"/traces/{trace_id(1)}")
    assert 0 < len(opened["spans"]) <= 5
    assert (opened["replayable"], opened["error"]) == (False, summary.error)
    monkeypatch.setattr("goldtrace_collector.store.spans.PAGE_SPANS", 7)
    both = {"trace_id": [trace_id(1), trace_id(2)]}
    exported = read_otlp_lines(collector.http.get("/api/v1/trace-files", params=both).content)
    assert sorted(span.span_id for span in exported) == sorted(
        span.span_id for span in endless + trace_spans(2)
    )


def test_the_feed_waits_for_a_slow_insert_that_a_quicker_projector_overtook(collector, monkeypatch):
    def arrived():
        page = collector.api.get("/feed", workflow=summary.workflow, since_ns=0, cursor=cursors[-1])
        cursors.append(page["cursor"])
        return list(page["span_counts"])

    def overtaken(*summaries_to_write):
        (other,) = encode_spans("default", trace_spans(2), time.time_ns())
        monkeypatch.setattr(store, "insert", insert)
        collector.services.projector.project_event(Stream.SPANS, other.value)
        seen.extend(arrived())
        insert(*summaries_to_write)

    store, summary, cursors, seen = collector.services.store, summarize(trace_spans(1)), [None], []
    insert = store.insert
    monkeypatch.setattr(feed, "_CLOCK_SKEW_NS", 0)
    monkeypatch.setattr(
        store,
        "insert",
        lambda table, *rest: (overtaken if table == "traces" else insert)(table, *rest),
    )
    collector.add(trace_spans(1))
    assert seen + arrived() == [trace_id(1), trace_id(2)]


def test_the_feed_allows_for_a_slow_projectors_clock_being_behind(collector, monkeypatch):
    def arrived(seconds_passed):
        reading = Reading(stored_ns + seconds_passed * 10**9, 0)
        monkeypatch.setattr(collector.services.watermark, "read", lambda max_age=0: reading)
        return list(collector.api.get("/feed", workflow=workflow, since_ns=0)["span_counts"])

    collector.add(trace_spans(1))
    stored_ns, workflow = time.time_ns(), summarize(trace_spans(1)).workflow
    monkeypatch.setattr(feed, "time", SimpleNamespace(time_ns=lambda: stored_ns + 60 * 10**9))
    monkeypatch.setattr(feed, "_CLOCK_SKEW_NS", 30 * 10**9)
    assert (arrived(1), arrived(30)) == ([], [trace_id(1)])


def test_an_inserted_batch_is_freed_without_the_garbage_collector(collector):
    class Column(list):
        pass

    column = Column([7])
    watched = weakref.ref(column)
    gc.disable()
    try:
        collector.services.store.insert("migrations", {"number": "UInt32"}, [column])
        del column
        assert watched() is None
    finally:
        gc.enable()


def test_a_trace_stays_listed_while_its_root_arrives(collector, monkeypatch):
    root, *others = trace_spans(1)
    collector.add(others)
    traces = collector.services.traces
    among = traces._among
    monkeypatch.setattr(traces, "_among", lambda *given: collector.add([root]) or among(*given))
    assert listed(collector) == [summarize([root, *others])]


def test_traces_whose_roots_moved_them_back_do_not_push_a_newer_one_off_the_page(collector):
    for number in (1, 2):
        collector.add(trace_spans(number, start_ns=NOON_NS + 100 * SECOND_NS)[1:])
        collector.add(trace_spans(number)[:1])
    collector.add(trace_spans(50))
    [newest] = collector.services.traces.list("default", TraceFilter(limit=1))
    assert newest.trace_id == trace_id(50)
