"""Damage to the log or the store is found and named, and never opens access."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from goldtrace_collector import dead_letters
from goldtrace_collector.keys.callers import DEFAULT_PROJECT
from goldtrace_collector.log import disk, ledger
from goldtrace_collector.log.base import DamagedError
from goldtrace_collector.operations.doctor import examine
from goldtrace_collector.operations.jobs import JOBS
from goldtrace_schemas.errors import GoldtraceError
from tests.support.server import local
from tests.support.spans import PROTOBUF, otlp_body, trace_id, trace_spans


@pytest.fixture
def used(home):
    """A closed home with a trace and two keys. The log as it was with one key is `older`."""
    with local(home) as collector:
        collector.add(trace_spans(1))
        collector.api.post("/keys", {"scopes": ["read"]})
        with closing(sqlite3.connect(home / "older")) as copy:
            collector.services.log._connection.backup(copy)
        collector.api.post("/keys", {"scopes": ["read"]})
    return home


def flip(file, text):
    data = bytearray(file.read_bytes())
    data[data.index(text) + len(text) - 1] ^= 1
    file.write_bytes(data)


def failures(collector):
    return [each["detail"] for each in examine(collector.services) if each["status"] == "fail"]


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda log: log.write_bytes(b""), "outlived its event log"),
        (lambda log: log.unlink(), "outlived its event log"),
        (lambda log: shutil.copy(log.with_name("older"), log), "lacks the decision that was at"),
        (lambda log: flip(log, b"key.created"), "at position . fails its checksum"),
        (lambda log: flip(log, b'"digest":"'), "fails its checksum"),
        (lambda log: flip(log, b"SQLite"), "is damaged"),
    ],
    ids=["emptied", "removed", "older", "a kind", "a digest", "the header"],
)
def test_a_damaged_log_is_refused_at_every_start(used, damage, problem):
    damage(used / "log.sqlite")
    for _ in range(2):
        with pytest.raises(DamagedError, match=f"{problem}.*Restore a backup"), local(used):
            pass


def test_accepting_a_lost_log_keeps_the_traces_and_still_asks_for_keys(used):
    (used / "log.sqlite").unlink()
    with local(used, accept_lost_log=True) as collector:
        assert collector.api.get("/status")["traces"] == 1
    with local(used) as collector:
        with pytest.raises(GoldtraceError, match="was guarded by keys"):
            collector.services.marks.require_keys_as_before()
        collector.api.post("/keys", {"scopes": ["read"]})
        collector.services.marks.require_keys_as_before()


def test_damage_deep_in_the_log_fails_doctor_and_readiness(home):
    with local(home) as collector:
        collector.services.content.put(DEFAULT_PROJECT, [b"a stored case"])
    flip(home / "log.sqlite", b"a stored")
    with local(home) as collector:
        assert "content entry at position 1" in failures(collector)[0]
        [check] = [job for job in JOBS if job.name == "log check"]
        with pytest.raises(DamagedError):
            check.step(collector.services)
        assert "is damaged" in collector.http.get("/readyz").json()["error"]


def test_a_damaged_span_event_becomes_a_dead_letter(home):
    with local(home) as collector:
        collector.services.intake.accept(DEFAULT_PROJECT, trace_spans(1))
    flip(home / "log.sqlite", b"hello")
    with local(home) as collector:
        assert collector.api.get("/status") == {"spans": 0, "traces": 0, "lag": 0}
        assert len(dead_letters.waiting(collector.services.log)) == 1


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:100]), "broken part broken-on-start"),
        (lambda file: flip(file, file.read_bytes()[:200]), "fails its checksums"),
        (lambda file: shutil.rmtree(file.parent), "1 listed traces have lost their spans"),
    ],
    ids=["cut", "flipped", "removed"],
)
def test_a_damaged_part_fails_doctor(used, damage, problem, caplog):
    [file] = used.glob("store/data/goldtrace/spans/*/data.bin")
    damage(file)
    with local(used) as collector:
        [failure] = failures(collector)
    assert problem in failure
    assert "Restore a backup" in failure
    assert ("broken part" in caplog.text) == ("broken part" in problem)


def test_a_start_reads_only_the_decisions_after_its_snapshot(used, monkeypatch):
    read, decode = [], ledger.decode_decision
    monkeypatch.setattr(ledger, "decode_decision", lambda e: read.append(e) or decode(e))
    with local(used) as collector:
        assert len(collector.services.keys.all()) == 2
    assert len(read) == 1  # the snapshot's last, which shows that it is of this log


@pytest.mark.parametrize("text", [b"SQLite", b'"digest":"'])
def test_a_damaged_snapshot_is_made_again(used, text):
    flip(used / "decisions.sqlite", text)
    for _ in range(2):
        with local(used) as collector:
            assert len(collector.services.keys.all()) == 2


def test_a_full_disk_refuses_spans_and_gives_up_its_reserve_to_delete(home, monkeypatch):
    with local(home) as collector:
        collector.add(trace_spans(1))
        review = {"trace_ids": [trace_id(1)], "verdict": "approved", "reviewer": "ann"}
        collector.api.post("/reviews", review)
        collector.api.post("/canaries/lead/start", {"force": True})
        disk.keep_reserve(home)
        monkeypatch.setattr(disk, "SPARE_BYTES", 2**70)
        body = otlp_body(trace_spans(2))
        assert collector.http.post("/v1/traces", content=body, headers=PROTOBUF).status_code == 503
        assert collector.http.get("/readyz").status_code == 503
        assert (home / "reserve").exists()
        assert collector.api.post("/canaries/lead/rollback")["state"] == "rolled_back"
        assert collector.http.delete(f"/api/v1/traces/{trace_id(1)}").json()["deleted"] == 1
        assert not (home / "reserve").exists()
