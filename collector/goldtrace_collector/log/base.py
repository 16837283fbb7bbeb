"""What the rest of the collector may expect of an event log."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from goldtrace_schemas.errors import UnavailableError


class DamagedError(UnavailableError):
    """Stored data is not as it was written. The message says where, and how to recover."""


RESTORE = (
    "Restore a backup into a new home with `goldtrace backup restore`; see docs/operations.md."
)


class Stream(StrEnum):
    SPANS = "spans"  # trimmed behind what the store holds durably
    DECISIONS = "decisions"  # totally ordered, kept for good, free of users' content
    CONTENT = "content"  # compacted by key; a record without a value erases its key
    DEAD_LETTERS = "dead-letters"  # compacted by key, like content


@dataclass(frozen=True, slots=True)
class Record:
    value: bytes | None
    key: bytes | None = None
    # How many spans the value holds, so that lag can be stated in spans.
    weight: int = 1
    # It erases something, so a log that is short of room still takes it.
    erases: bool = False


@dataclass(frozen=True, slots=True)
class Entry:
    record: Record
    partition: int
    offset: int
    foreign: bool = False  # another program wrote it


class Consumer(Protocol):
    """The projectors' shared position in a stream. Delivery is at least once. One thread only."""

    def poll(self, timeout: float, max_bytes: int) -> list[Entry]:
        """Blocks until there are entries or the time is up. Past `max_bytes` it adds no more."""

    def commit(self) -> None:
        """Declares all that was polled to be stored durably, which lets the log trim spans."""

    def close(self) -> None:
        """Whatever was polled and not committed is delivered again."""


class EventLog(Protocol):
    """Safe to share between threads. Any method may raise `UnavailableError`."""

    def append(self, stream: Stream, records: Sequence[Record]) -> None:
        """Blocks until every record is durable. A record may be of any size.

        A log that is short of room refuses spans and new content first, so that a person can
        still roll back, revoke and delete.
        """

    def consumer(self, stream: Stream, *, from_start: bool = False) -> Consumer:
        """Resumes at the last commit or, for a rebuild, at the oldest entry still held."""

    def read(self, stream: Stream, after: int = -1) -> list[Entry]:
        """Every entry past an offset that was acknowledged before this call, in order.

        For the streams that have one partition: decisions and dead letters.
        """

    def lag(self, stream: Stream) -> int:
        """The weight of what was appended and is not yet committed; 0 only if there is none."""

    def positions(self, stream: Stream) -> dict[int, tuple[int, int]]:
        """By partition: the offset before which all is committed, and the one past the end."""

    def check(self) -> None:
        """Returns only if an append can be expected to succeed now."""

    def close(self) -> None: ...
