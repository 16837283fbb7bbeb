"""What a newer release wrote is refused, and stays as it is for that release to read."""

import json

import pytest

from goldtrace_collector.backup.archive import write_archive
from goldtrace_collector.backup.restore import restore_backup
from goldtrace_collector.log.base import Record, Stream
from goldtrace_collector.store.documents import StoredJson
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.events import encode_event
from tests.support.cli import invoke
from tests.support.server import local
from tests.support.spans import trace_spans

NEWER_EVENT = Record(b"\xc3\x01" + b"8 digits" + b"its body")
_FIELDS = {"id": "1", "project": "any", "at_ns": 1, "actor": "newer", "body": "{}"}
NEWER_DECISION = Record(encode_event("decision", _FIELDS | {"kind": "review.given.v2"}))


def test_a_home_with_a_newer_decision_is_not_opened(home):
    with local(home) as collector:
        collector.services.log.append(Stream.DECISIONS, [NEWER_DECISION])
    result = invoke("traces", "list")
    assert result.exit_code != 0
    assert "A newer Goldtrace wrote the decision review.given.v2" in result.stderr


def test_a_newer_event_waits_in_the_log_and_is_no_dead_letter(home):
    with local(home) as collector:
        log = collector.services.log
        log.append(Stream.SPANS, [NEWER_EVENT])
        with pytest.raises(GoldtraceError, match="A newer Goldtrace wrote a spans event"):
            collector.add(trace_spans(1))
        assert (log.lag(Stream.SPANS), log.read(Stream.DEAD_LETTERS)) == (4, [])


def test_a_backup_with_anything_newer_in_it_restores_nothing(home, tmp_path):
    newer = [(stream, NEWER_EVENT) for stream in Stream] + [(Stream.DECISIONS, NEWER_DECISION)]
    with local(home) as collector:
        for item in newer:
            write_archive(tmp_path / "backup", [(Stream.SPANS, Record(b"earlier")), item])
            with pytest.raises(GoldtraceError, match="A newer Goldtrace wrote"):
                restore_backup(collector.services, tmp_path / "backup")
        assert not any(collector.services.log.read(stream) for stream in Stream)


def test_a_newer_review_flag_or_note_is_refused():
    assert StoredJson.decode(StoredJson().encode()) == StoredJson()
    with pytest.raises(GoldtraceError, match=r"has format 2.*Upgrade"):
        StoredJson.decode(json.dumps({"format": 2, "more": 1}).encode())
