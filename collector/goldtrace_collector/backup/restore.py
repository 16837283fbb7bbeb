"""Appends a backup's events to a log. Repeating it, after an interruption, changes nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from goldtrace_collector.backup.archive import read_archive
from goldtrace_collector.backup.create import Progress
from goldtrace_collector.deletion.deletion_ledger import only_tracks_a_purge
from goldtrace_collector.deletion.upkeep import uphold_deletions
from goldtrace_collector.log.base import Record, Stream
from goldtrace_collector.services import Services
from goldtrace_schemas.errors import ConflictError

_APPEND_BYTES = 8 << 20
# Projecting now and then lets the log be trimmed, so that it never holds the whole backup.
_PROJECT_EVERY_BYTES = 256 << 20


def restore_backup(
    services: Services, path: Path, progress: Progress = lambda spans: None
) -> dict[str, int]:
    """Writes nothing unless the whole file is sound. Returns once all of it can be read."""
    decisions = [
        record.value for stream, record in read_archive(path) if stream is Stream.DECISIONS
    ]
    present = {entry.record.value for entry in services.log.read(Stream.DECISIONS)}
    if not all(only_tracks_a_purge(own or b"") for own in present.difference(decisions)):
        raise ConflictError(
            "The target has reviews, datasets or keys that the backup lacks, and two histories "
            "cannot be merged. Restore into a new GOLDTRACE_HOME, or with a new "
            "GOLDTRACE_KAFKA_TOPIC_PREFIX and ClickHouse database."
        )
    counts: Counter[str] = Counter(dict.fromkeys(map(str, Stream), 0))
    unprojected = 0
    for stream, items in groupby(read_archive(path), itemgetter(0)):
        for batch, size in _batches(record for _, record in items):
            services.log.append(stream, [record for record in batch if record.value not in present])
            counts[stream] += sum(record.weight for record in batch)
            progress(counts[Stream.SPANS])
            if (unprojected := unprojected + size) >= _PROJECT_EVERY_BYTES:
                services.projector.catch_up()
                unprojected = 0
    services.projector.catch_up()
    uphold_deletions(services)
    return dict(counts)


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
