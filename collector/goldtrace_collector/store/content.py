"""Users' content (cases, corrections, run outputs), kept under the hash that decisions name."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from goldtrace_collector.log.base import EventLog, Record, Stream
from goldtrace_collector.store.batching import key_batches
from goldtrace_collector.store.connection import Store
from goldtrace_schemas.events import UnreadableEventError, decode_event, encode_event

_COLUMNS = {
    "project": "String",
    "hash": "String",
    "at_ns": "UInt64",
    "erased": "Bool",
    "body": "String",
}
_NAMED = "project = %(project)s AND hash IN %(hashes)s"


def content_key(project: str, digest: str) -> bytes:
    return f"{project}/{digest}".encode()


def decode_content(event: bytes) -> dict[str, Any]:
    fields = decode_event("content", event)
    if fields["at_ns"] < 0:
        raise UnreadableEventError("A content event is damaged: its time is negative.")
    return fields


class ContentStore:
    def __init__(self, log: EventLog, store: Store) -> None:
        self._log = log
        self._store = store

    def put(self, project: str, bodies: Sequence[bytes]) -> list[str]:
        """Each body's SHA-256, once all are durable and can be read."""
        hashes = [hashlib.sha256(body).hexdigest() for body in bodies]
        self._write(project, dict(zip(hashes, bodies, strict=True)))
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
