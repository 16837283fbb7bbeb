"""Users' content (cases, corrections, run outputs), kept under the hash that decisions name."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from operator import itemgetter
from typing import Any

from goldtrace_collector.log.base import EventLog, Record, Stream
from goldtrace_collector.store.batching import batches_by_size, key_batches
from goldtrace_collector.store.connection import Store
from goldtrace_schemas.events import UnreadableEventError, decode_event, encode_event

_COLUMNS = {
    "project": "String",
    "hash": "String",
    "at_ns": "UInt64",
    "erased": "Bool",
    "body": "String",
}
_BATCH_BYTES = 8 * 2**20
_NAMED = "project = %(project)s AND hash IN %(hashes)s"


def content_key(project: str, digest: str) -> bytes:
    return f"{project}/{digest}".encode()


def decode_content(event: bytes) -> dict[str, Any]:
    fields = decode_event("content", event)
    if fields["at_ns"] < 0:
        raise UnreadableEventError("A content event is damaged: its time is negative.")
    return fields


def readable_batches(store: Store, project: str, hashes: Iterable[str]) -> Iterator[list[str]]:
    """Cut the hashes into batches whose bodies fit in memory together."""
    for batch in key_batches(hashes):
        for few in batches_by_size(_sizes(store, project, batch), itemgetter(1), _BATCH_BYTES):
            yield [digest for digest, _ in few]


def _sizes(store: Store, project: str, hashes: list[str]) -> Sequence[Sequence[Any]]:
    return store.query(
        f"SELECT hash, max(length(body)) FROM content WHERE {_NAMED} GROUP BY 1 ORDER BY 1",
        {"project": project, "hashes": hashes},
    )


class ContentStore:
    def __init__(self, log: EventLog, store: Store) -> None:
        self._log = log
        self._store = store

    def put(self, project: str, bodies: Sequence[bytes]) -> list[str]:
        """Return each body's SHA-256, once all are durable and can be read. They go in order."""
        hashes = [hashlib.sha256(body).hexdigest() for body in bodies]
        pairs = zip(hashes, bodies, strict=True)
        for batch in batches_by_size(pairs, lambda pair: len(pair[1]), _BATCH_BYTES):
            self._write(project, dict(batch))
        return hashes

    def get(self, project: str, hashes: Iterable[str]) -> dict[str, bytes]:
        """Unknown and erased hashes are left out."""
        query = f"SELECT hash, body FROM content FINAL WHERE {_NAMED} AND NOT erased"
        return {
            row[0]: row[1]
            for batch in key_batches(hashes)
            for row in self._store.query(
                query, {"project": project, "hashes": batch}, binary=["body"]
            )
        }

    def size(self, project: str, hashes: Iterable[str]) -> int:
        """Add up the bytes of the bodies, without fetching them."""
        batches = key_batches(hashes)
        return sum(size for batch in batches for _, size in _sizes(self._store, project, batch))

    def erased_among(self, project: str, hashes: Iterable[str]) -> set[str]:
        query = f"SELECT hash FROM content FINAL WHERE {_NAMED} AND erased"
        return {
            digest
            for batch in key_batches(hashes)
            for (digest,) in self._store.query(query, {"project": project, "hashes": batch})
        }

    def naming_traces(self, project: str, trace_ids: Set[str]) -> Iterator[tuple[str, bytes]]:
        """Yield the hash and body of all content in which a `trace_id` is one of these."""
        named = self._store.query(
            "SELECT hash, arrayDistinct(extractAll(body, %(pattern)s)) FROM content "
            "WHERE project = %(project)s AND position(body, 'trace_id') > 0 "
            "SETTINGS max_block_size = 256",
            {"project": project, "pattern": '"trace_id": ?"([0-9a-f]{32})'},
        )
        hashes = [digest for digest, found in named if not trace_ids.isdisjoint(found)]
        for batch in readable_batches(self._store, project, hashes):
            yield from self.get(project, batch).items()

    def erase(self, project: str, hashes: Iterable[str]) -> None:
        self._write(project, dict.fromkeys(hashes))

    def apply(self, events: Sequence[Mapping[str, Any]]) -> None:
        """Projects content events. Neither their order nor a repeat changes the outcome."""
        if not events:
            return
        columns = [[event[name] for event in events] for name in ("project", "hash", "at_ns")]
        columns.append([event["body"] is None for event in events])
        columns.append([event["body"] or b"" for event in events])
        self._store.insert("content", _COLUMNS, columns)
        erased = defaultdict(list)
        for event in events:
            if event["body"] is None:
                erased[event["project"], event["at_ns"]].append(event["hash"])
        for (project, at_ns), hashes in erased.items():
            self._purge(project, hashes, at_ns)

    def _write(self, project: str, bodies: Mapping[str, bytes | None]) -> None:
        at_ns = time.time_ns()
        events = [
            {"project": project, "hash": digest, "at_ns": at_ns, "body": body}
            for digest, body in bodies.items()
        ]
        records = [
            Record(
                encode_event("content", event),
                content_key(project, digest),
                erases=bodies[digest] is None,
            )
            for digest, event in zip(bodies, events, strict=True)
        ]
        self._log.append(Stream.CONTENT, records)
        # The projector does the same, which covers a crash here. This spares waiting for it.
        self.apply(events)

    def _purge(self, project: str, hashes: list[str], before_ns: int) -> None:
        for batch in key_batches(hashes):
            self._store.command(
                f"ALTER TABLE content DELETE WHERE {_NAMED} AND at_ns < %(before)s "
                "SETTINGS mutations_sync = 2",
                {"project": project, "hashes": batch, "before": before_ns},
            )
