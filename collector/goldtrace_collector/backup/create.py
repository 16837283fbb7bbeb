"""Copies all that was acknowledged before the copy began, while writers carry on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from goldtrace_collector import dead_letters
from goldtrace_collector.backup.archive import Item, write_archive
from goldtrace_collector.log.base import Entry, Record, Stream
from goldtrace_collector.log.ledger import decode_decision
from goldtrace_collector.log.span_events import decode_spans, encode_spans
from goldtrace_collector.log.span_rows import to_span
from goldtrace_collector.services import Services
from goldtrace_collector.store.connection import Store
from goldtrace_collector.store.content import content_key, readable_batches
from goldtrace_collector.store.spans import span_pages
from goldtrace_schemas.events import NewerEventError, UnreadableEventError, encode_event

Progress = Callable[[int], None]

_PAGE_KEYS = 500
_POLL_BYTES = 16 << 20


def create_backup(
    services: Services, path: Path, progress: Progress = lambda spans: None
) -> dict[str, int]:
    """Returns how much of each stream it holds. A span on its way to the store may count twice."""
    counts: Counter[str] = Counter(dict.fromkeys(map(str, Stream), 0))

    def counted() -> Iterator[Item]:
        for stream, record in _everything(services):
            counts[stream] += record.weight
            progress(counts[Stream.SPANS])
            yield stream, record

    write_archive(path, counted())
    return dict(counts)


def _everything(services: Services) -> Iterator[Item]:
    """The order is what makes the copy whole. Content is stored before a decision names it, and
    a span leaves the log only after it has reached the store or the dead letters."""
    for entry in services.log.read(Stream.DECISIONS):
        if not entry.foreign or decode_decision(entry):
            yield Stream.DECISIONS, entry.record
    with closing(services.log.consumer(Stream.SPANS, from_start=True)) as consumer:
        while entries := consumer.poll(0, _POLL_BYTES):
            yield from ((Stream.SPANS, entry.record) for entry in entries if _is_ours(entry))
    for key, letter in dead_letters.waiting(services.log).items():
        yield Stream.DEAD_LETTERS, Record(letter, key)
    # From the store, because Kafka holds erased content until it is compacted.
    yield from _stored_content(services.store)
    yield from _stored_spans(services.store)


def _is_ours(entry: Entry) -> bool:
    """Restored, another program's message would pass for a damaged or newer event of ours."""
    if entry.foreign:
        try:
            decode_spans(entry.record.value or b"")
        except (UnreadableEventError, NewerEventError):
            return False
    return bool(entry.record.value)


def _stored_content(store: Store) -> Iterator[Item]:
    pages = _key_pages(store, "content", "hash")
    for project, hashes in (
        (p, few) for p, page in pages for few in readable_batches(store, p, page)
    ):
        rows = store.query(
            "SELECT hash, at_ns, erased, body FROM content FINAL "
            "WHERE project = %(project)s AND hash IN %(hashes)s",
            {"project": project, "hashes": hashes},
            binary=["body"],
        )
        for digest, at_ns, erased, body in rows:
            event = {"project": project, "hash": digest, "at_ns": at_ns}
            value = encode_event("content", event | {"body": None if erased else body})
            yield Stream.CONTENT, Record(value, content_key(project, digest))


def _stored_spans(store: Store) -> Iterator[Item]:
    for project, trace_ids in _key_pages(store, "spans", "trace_id"):
        for page in span_pages(store, project, trace_ids):
            received = defaultdict(list)
            for row in chain.from_iterable(page.values()):
                received[row.received_ns].append(to_span(row))
            for received_ns, spans in received.items():
                for record in encode_spans(project, spans, received_ns):
                    yield Stream.SPANS, record


def _key_pages(store: Store, table: str, key: str) -> Iterator[tuple[str, list[str]]]:
    for (project,) in store.query(f"SELECT DISTINCT project FROM {table}"):
        after = ""
        while rows := store.query(
            f"SELECT DISTINCT {key} FROM {table} WHERE project = %(project)s AND {key} > %(after)s "
            f"ORDER BY {key} LIMIT {_PAGE_KEYS}",
            {"project": project, "after": after},
        ):
            yield project, [row[0] for row in rows]
            after = rows[-1][0]
