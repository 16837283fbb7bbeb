"""A record of any size, as Kafka messages that fit a broker's default limit.

Every message has one header: the format's version, the record's id and weight, and which piece of
how many this is. The last piece alone has the record's key. So when a writer dies midway,
compaction keeps the earlier record with that key.
"""

import os
import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from goldtrace_collector.log.base import Entry, Record
from goldtrace_schemas.errors import refuse_newer

PIECE_BYTES = 960_000
# No writer acknowledges a record whose pieces reached the log this far apart.
LONGEST_GAP_SECONDS = 12.0

_VERSION = 1
_HEADER_NAME = "goldtrace"
_HEADER = struct.Struct(">B16sIII")


class Message(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]]


@dataclass(frozen=True)
class Layout:
    """How one record is cut up."""

    id: bytes
    count: int

    @classmethod
    def of(cls, record: Record) -> "Layout":
        return cls(os.urandom(16), max(1, -(-len(record.value or b"") // PIECE_BYTES)))

    def messages(self, record: Record) -> Iterator[Message]:
        for index in range(self.count):
            start = index * PIECE_BYTES
            value = record.value and record.value[start : start + PIECE_BYTES]
            key = record.key if index == self.count - 1 else self._piece_key(index)
            yield Message(key, value, self._headers(index, record.weight))

    def tombstones(self) -> Iterator[Message]:
        """Erases the pieces that a tombstone for the record's key does not reach."""
        for index in range(self.count - 1):
            yield Message(self._piece_key(index), None, self._headers(index, 0))

    def _piece_key(self, index: int) -> bytes:
        return b"piece:%b:%d" % (self.id.hex().encode(), index)

    def _headers(self, index: int, weight: int) -> list[tuple[str, bytes]]:
        return [(_HEADER_NAME, _HEADER.pack(_VERSION, self.id, index, self.count, weight))]


@dataclass
class _Unfinished:
    first_offset: int
    pieces: dict[int, bytes] = field(default_factory=dict)
    heard_at: float = 0


class Assembler:
    """Joins the messages of one partition, in which writers interleave their pieces."""

    def __init__(self) -> None:
        self.next_offset = 0
        self._unfinished: dict[bytes, _Unfinished] = {}

    @property
    def resume_offset(self) -> int:
        """A reader that starts here misses no record that `add` has yet to return."""
        starts = (record.first_offset for record in self._unfinished.values())
        return min(starts, default=self.next_offset)

    def add(self, message: Any) -> Entry | None:
        """Takes a kafka-python `ConsumerRecord`, and returns the record that it completes."""
        record_id, index, count, weight = _read_header(message)
        self.next_offset = message.offset + 1
        value = message.value
        if count > 1:
            value = self._join(record_id, index, count, message)
            if value is None:
                return None
        return Entry(
            Record(value, message.key, weight), message.partition, message.offset, not record_id
        )

    def silent(self) -> list[bytes]:
        """Unfinished records that, if ever acknowledged, are in the log in full by now."""
        cutoff = time.monotonic() - LONGEST_GAP_SECONDS
        return [name for name, record in self._unfinished.items() if record.heard_at < cutoff]

    def abandon(self, record_id: bytes) -> None:
        del self._unfinished[record_id]

    def _join(self, record_id: bytes, index: int, count: int, message: Any) -> bytes | None:
        if message.value is None:
            self._unfinished.pop(record_id, None)
            return None
        if index == 0:
            self._unfinished.setdefault(record_id, _Unfinished(message.offset))
        # Without its first piece, a record was stored before the last commit, or erased.
        if (record := self._unfinished.get(record_id)) is None:
            return None
        record.pieces[index] = message.value
        record.heard_at = time.monotonic()
        if index < count - 1:
            return None
        del self._unfinished[record_id]
        return b"".join(record.pieces.values()) if len(record.pieces) == count else None


def _read_header(message: Any) -> tuple[bytes, int, int, int]:
    header = dict(message.headers).get(_HEADER_NAME) or b""
    if header:
        refuse_newer(f"Offset {message.offset} of {message.topic}", header[0], _VERSION)
    if len(header) != _HEADER.size:
        # Not ours. It is passed on whole, for its reader to set aside.
        return b"", 0, 1, 1
    return _HEADER.unpack(header)[1:]
