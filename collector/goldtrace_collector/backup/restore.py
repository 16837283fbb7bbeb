"""Appends a backup's events to a log. Repeating it, after an interruption, changes nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from goldtrace_collector.backup.archive import read_archive
from goldtrace_collector.backup.create import Progress
from goldtrace_collector.curation.dataset_ledger import CasesErased
from goldtrace_collector.curation.review_ledger import ReviewsErased
from goldtrace_collector.deletion.upkeep import uphold_deletions
from goldtrace_collector.log.base import Record, Stream
from goldtrace_collector.log.deletion_ledger import StageReached, TracesDeleted
from goldtrace_collector.log.ledger import decode_decision, require_known
from goldtrace_collector.runs.run_ledger import RunRewritten
from goldtrace_collector.services import Services
from goldtrace_collector.store.content import content_key
from goldtrace_schemas.errors import ConflictError
from goldtrace_schemas.events import UnreadableEventError, decode_event

_EVENTS = {Stream.SPANS: "spans", Stream.CONTENT: "content", Stream.DEAD_LETTERS: "dead_letter"}
_ERASURES = (StageReached, ReviewsErased, CasesErased, RunRewritten)
_APPEND_BYTES = 8 << 20
# Projecting now and then lets the log be trimmed, so that it never holds the whole backup.
_PROJECT_EVERY_BYTES = 256 << 20


def restore_backup(
    services: Services, path: Path, progress: Progress = lambda spans: None
) -> dict[str, int]:
    """Writes nothing unless the whole file is sound. Returns once all of it can be read."""
    decisions = _readable_decisions(path)
    present = {e.record.value for e in services.log.read(Stream.DECISIONS) if decode_decision(e)}
    if not all(_carries_out_a_deletion(own or b"") for own in present.difference(decisions)):
        raise ConflictError(
            "The target has reviews, datasets or keys that the backup lacks, and two histories "
            "cannot be merged. Restore into a new GOLDTRACE_HOME, or with a new "
            "GOLDTRACE_KAFKA_TOPIC_PREFIX and ClickHouse database."
        )
    counts: Counter[str] = Counter(dict.fromkeys(map(str, Stream), 0))
    erased = _erased_content(services)
    unprojected = 0
    for stream, items in groupby(read_archive(path), itemgetter(0)):
        for batch, size in _batches(record for _, record in items):
            new = [r for r in batch if r.value not in present and not _erased_since(r, erased)]
            services.log.append(stream, new)
            counts[stream] += sum(record.weight for record in batch)
            progress(counts[Stream.SPANS])
            if (unprojected := unprojected + size) >= _PROJECT_EVERY_BYTES:
                services.projector.catch_up()
                unprojected = 0
    services.projector.catch_up()
    uphold_deletions(services)
    return dict(counts)


def _readable_decisions(path: Path) -> set[bytes]:
    """Reads the whole file, since an event from a newer release would stop the target for good."""
    decisions = set()
    for stream, record in read_archive(path):
        event = record.value or b""
        if stream is Stream.DECISIONS:
            require_known(decode_event("decision", event)["kind"])
            decisions.add(event)
        else:
            with suppress(UnreadableEventError):  # it becomes a dead letter, as in the original
                decode_event(_EVENTS[stream], event)
    return decisions


def _carries_out_a_deletion(encoded_decision: bytes) -> bool:
    """A target takes such decisions by itself, to finish the deletions that it was given."""
    fields = decode_event("decision", encoded_decision)
    if fields["kind"] == TracesDeleted.kind:
        return not TracesDeleted.model_validate_json(fields["body"]).trace_ids
    return fields["kind"] in {each.kind for each in _ERASURES}


def _erased_content(services: Services) -> dict[bytes | None, int]:
    rows = services.store.query("SELECT project, hash, at_ns FROM content FINAL WHERE erased")
    return {content_key(project, digest): at_ns for project, digest, at_ns in rows}


def _erased_since(record: Record, erased: dict[bytes | None, int]) -> bool:
    """In the log, the older record would take the place of its erasure."""
    if record.key not in erased:
        return False
    return bool(decode_event("content", record.value or b"")["at_ns"] < erased[record.key])


def _batches(records: Iterable[Record]) -> Iterator[tuple[list[Record], int]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record.value or b"")
        if size >= _APPEND_BYTES:
            yield batch, size
            batch, size = [], 0
    if batch:
        yield batch, size
