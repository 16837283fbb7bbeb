"""Deleted text leaves every table, event and file, and nothing brings it back."""

import shutil
import time

import pytest

from goldtrace_collector import dead_letters
from goldtrace_collector.backup.create import create_backup
from goldtrace_collector.backup.restore import restore_backup
from goldtrace_collector.deletion import tables, upkeep
from goldtrace_collector.ingest.projector import dead_letter
from goldtrace_collector.log.base import Entry, Record, Stream
from goldtrace_collector.log.deletion_ledger import Deletions, TracesDeleted
from goldtrace_collector.log.span_events import encode_spans
from goldtrace_collector.log.sqlite import SqliteLog
from goldtrace_schemas.errors import ConflictError
from goldtrace_traces.importers import otlp_lines
from tests.deletion.traces_on_disk import (
    files_holding,
    listed,
    marked,
    purge,
    streams_holding,
    tables_holding,
)
from tests.support.cli import invoke_json
from tests.support.server import Server, local, wait_until
from tests.support.spans import PROTOBUF, feedback, otlp_body, trace_id, trace_spans

GONE, KEPT = "Zq7-doomed-text", "Xw4-innocent-text"
SECRET = "sk-proj-" + "T3BlbkFJa9Qw7LmN2xVb8RtY" * 2
DAY_NS = 24 * 3600 * 10**9


def assert_nowhere(collector, text):
    assert tables_holding(collector.services, text) == set()
    assert streams_holding(collector.services, text) == set()
    assert files_holding(collector.services.settings.home, text) == []


def places(home, text):
    return {path.split("/")[0].removesuffix("-wal") for path in files_holding(home, text)}


def test_the_text_and_a_secret_are_in_no_table_event_or_file(home):
    with local(home) as collector:
        services = collector.services
        collector.add(marked(1, f"{GONE} {SECRET}") + marked(2, f"{KEPT} {SECRET}"))
        review = {"trace_ids": [trace_id(1)], "verdict": "rejected", "reviewer": "r", "note": GONE}
        collector.api.post("/reviews", review)
        services.intake.accept("default", marked(1, f"{GONE} {SECRET}"))  # not yet projected
        assert tables_holding(services, GONE) == {"spans", "traces", "content"}
        assert streams_holding(services, GONE) == {Stream.SPANS, Stream.CONTENT}
        assert_nowhere(collector, SECRET)

        collector.api.delete(f"/traces/{trace_id(1)}")
        purge(collector.api)

        assert_nowhere(collector, GONE)
        assert KEPT in collector.api.get(f"/traces/{trace_id(2)}")["input"]
        assert "store" in places(home, KEPT)


def test_the_search_notices_old_parts_and_freed_pages(home, monkeypatch):
    """Without the last two steps of a purge, queries find nothing while the files still tell."""
    monkeypatch.setattr(tables, "remove_old_parts", lambda store: 0)
    monkeypatch.setattr(SqliteLog, "scrub", lambda log: None)
    with local(home) as collector:
        collector.services.store.command(
            "ALTER TABLE spans MODIFY SETTING old_parts_lifetime = 600"
        )
        collector.add(marked(1, GONE) + marked(2, KEPT))
        collector.api.delete(f"/traces/{trace_id(1)}")
        purge(collector.api)
        assert tables_holding(collector.services, GONE) == set()
        assert streams_holding(collector.services, GONE) == set()
        assert places(home, GONE) == {"store", "log.sqlite"}


def test_nothing_brings_it_back(home, tmp_path):
    spans, backup = marked(1, GONE), tmp_path / "backup"
    with local(home) as collector:
        services, api = collector.services, collector.api
        collector.add(spans + trace_spans(2))
        [event] = encode_spans("default", spans, time.time_ns())
        letter = dead_letter(Stream.SPANS, Entry(event, 0, 0), "misread")
        services.log.append(Stream.DEAD_LETTERS, [letter])
        api.delete(f"/traces/{trace_id(1)}")
        create_backup(services, backup)  # hidden by now, but still in the table

        assert dead_letters.retry(services, []).projected
        services.log.append(Stream.SPANS, [event])  # a redelivery
        services.projector.catch_up()
        purge(api)
        collector.add([*spans, feedback(1, 1.0)])
        imported = collector.http.post("/api/v1/trace-files", content=otlp_lines(spans)).json()
        api.post("/rebuild")
        api.post("/rebuild/1/of/1")

        assert imported == {"new_spans": 0, "deleted_spans": 3}
        assert listed(api) == {trace_id(2)}
        assert_nowhere(collector, GONE)
        create_backup(services, tmp_path / "later")
    with local(tmp_path / "standby") as standby:
        standby.add(spans)  # as an earlier backup left it
        restore_backup(standby.services, tmp_path / "later")
        assert listed(standby.api) == {trace_id(2)}
        purge(standby.api)
        assert_nowhere(standby, GONE)
    with local(tmp_path / "restored") as restored:
        restore_backup(restored.services, backup)
        dead_letters.retry(restored.services, [])
        assert listed(restored.api) == {trace_id(2)}
        purge(restored.api)
        assert_nowhere(restored, GONE)
        restore_backup(restored.services, backup)  # its own purge is no other history
        dead_letters.retry(restored.services, [])
        purge(restored.api)
        assert listed(restored.api) == {trace_id(2)}
        assert_nowhere(restored, GONE)
        restored.api.delete(f"/traces/{trace_id(2)}")
        with pytest.raises(ConflictError):
            restore_backup(restored.services, backup)


def test_a_purge_blanks_the_trace_in_dead_letters_and_spares_its_neighbours(home):
    with local(home) as collector:
        services, spans = collector.services, marked(1, GONE)
        collector.add(spans)
        mixed = [spans[0], *marked(2, KEPT), *spans[1:]]
        [event] = encode_spans("default", mixed, time.time_ns())
        misread = dead_letter(Stream.SPANS, Entry(event, 0, 0), "misread")
        services.log.append(Stream.DEAD_LETTERS, [misread])
        services.log.append(Stream.SPANS, [Record(event.value[:-9000])])

        collector.api.delete(f"/traces/{trace_id(1)}")
        purge(collector.api)

        assert_nowhere(collector, GONE)
        retried = dead_letters.retry(services, [])
        assert (len(retried.projected), len(retried.still_unreadable)) == (1, 1)
        assert listed(collector.api) == {trace_id(2)}
        assert collector.api.get(f"/traces/{trace_id(2)}")["complete"]


def test_a_purge_spares_another_projects_dead_letter_with_the_same_trace_id(home):
    with local(home) as collector:
        services = collector.services
        collector.add(marked(1, GONE))
        [event] = encode_spans("default-eu", marked(1, KEPT), time.time_ns())
        misread = dead_letter(Stream.SPANS, Entry(event, 0, 0), "misread")
        services.log.append(Stream.DEAD_LETTERS, [misread])

        collector.api.delete(f"/traces/{trace_id(1)}")
        purge(collector.api)

        assert dead_letters.retry(services, []).projected
        assert KEPT in services.traces.get("default-eu", trace_id(1)).model_dump_json()


def test_a_backup_from_between_a_deletion_and_its_erasure_can_be_restored_again(home, tmp_path):
    with local(home) as collector:
        collector.add(trace_spans(1))
        review = {"trace_ids": [trace_id(1)], "verdict": "approved", "reviewer": "r", "note": GONE}
        collector.api.post("/reviews", review)
        collector.api.post("/datasets/leads/promote")
        decision = TracesDeleted(trace_ids=[trace_id(1)], erase_copies=True)
        collector.services.ledger.decide("default", Deletions, decision, "local")
        create_backup(collector.services, tmp_path / "backup")
    with local(tmp_path / "restored") as restored:
        for _ in range(2):
            restore_backup(restored.services, tmp_path / "backup")
            purge(restored.api)
            assert_nowhere(restored, GONE)


def test_the_next_command_finishes_what_was_only_decided(home):
    with local(home) as collector:
        collector.add(marked(1, GONE) + trace_spans(2))
        collector.services.intake.accept("default", marked(1, GONE))
        decision = TracesDeleted(trace_ids=[trace_id(1)], erase_copies=False)
        collector.services.ledger.decide("default", Deletions, decision, "local")
    assert [trace["trace_id"] for trace in invoke_json("traces", "list")] == [trace_id(2)]
    assert files_holding(home, GONE) == []


def test_a_server_killed_half_way_finishes_when_it_is_back(home):
    def send(spans):
        assert server.http.post("/v1/traces", content=otlp_body(spans), headers=PROTOBUF).is_success

    with Server(home) as server:
        send(marked(1, GONE) + marked(2, KEPT))
        server.settle(spans=6)
        # As a kill in the middle of a merge leaves them.
        part = next((home / path).parent for path in files_holding(home, GONE) if ".bin" in path)
        shutil.copytree(part, part.with_name(f"tmp_merge_{part.name}"))
        send(marked(3, GONE))

        # One of them may not have been projected yet.
        server.api.post("/deletions", {"trace_ids": [trace_id(1), trace_id(3)]})
        wait_until(lambda: list(home.glob("store/store/*/*/mutation_*")), "a rewrite to begin")
        server.kill()
        server.http.close()
        server.start()
        assert listed(server.api) == {trace_id(2)}
        wait_until(lambda: not files_holding(home, GONE), "the purge")
        assert KEPT in server.api.get(f"/traces/{trace_id(2)}")["input"]


def test_retention_takes_old_traces_whole_and_leaves_datasets(home):
    def received(days_ago, spans):
        records = encode_spans("default", spans, time.time_ns() - days_ago * DAY_NS)
        services.log.append(Stream.SPANS, records)

    with local(home, retention_days=30) as collector:
        services, api = collector.services, collector.api
        received(32, marked(1, GONE) + trace_spans(2, text="promoted"))
        received(29, [*trace_spans(3, start_ns=1), feedback(1, 1.0)])
        services.projector.catch_up()
        api.post("/reviews", {"trace_ids": [trace_id(2)], "verdict": "approved", "reviewer": "r"})
        api.post("/datasets/leads/promote")
        decisions = len(services.log.read(Stream.DECISIONS))

        while upkeep.purge_expired(services):
            pass

        for table in ("spans", "traces"):
            assert services.store.query(f"SELECT DISTINCT trace_id FROM {table}") == [
                (trace_id(3),)
            ]
        assert_nowhere(collector, GONE)
        assert len(services.log.read(Stream.DECISIONS)) == decisions
        assert api.get("/datasets/leads/cases")["cases"][0]["case"]["input"] == "promoted"
        # What outlived its trace can still be reached by the id.
        assert list(api.delete(f"/traces/{trace_id(2)}")["copies"]["datasets"]) == ["leads@1"]
