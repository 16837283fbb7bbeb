"""How far the projectors have come, in time. Any process can tell, from the log alone."""

import threading
import time
from collections import deque
from typing import NamedTuple

from goldtrace_collector.log.base import EventLog, Stream
from goldtrace_schemas.errors import UnavailableError

# Without further marks the watermark only moves in larger steps.
_MOST_MARKS = 1000


class Reading(NamedTuple):
    passed_ns: int  # every span that was appended before this is stored; 0 if that is not known
    behind_seconds: float  # some span has been waiting for at least this long


class Watermark:
    """Notes where the log ends whenever it is read, and later sees the commits pass those marks.

    Under steady traffic the lag is never 0, and the newest stored span says nothing of a
    partition that is stuck.
    """

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._lock = threading.Lock()
        self._marks: deque[tuple[int, dict[int, int]]] = deque()
        self._reading = Reading(0, 0)
        self._read_at = self._checked_at = float("-inf")
        self._refusing_since: float | None = None

    def read(self, max_age: float = 0) -> Reading:
        with self._lock:
            if time.monotonic() - self._read_at >= max_age:
                self._reading, self._read_at = self._advance(), time.monotonic()
            return self._reading

    def refusing_seconds(self, max_age: float = 0) -> float:
        """For how long every check has found that the log would refuse spans."""
        with self._lock:
            if (now := time.monotonic()) - self._checked_at >= max_age:
                self._checked_at = now
                try:
                    self._log.check()
                    self._refusing_since = None
                except UnavailableError:
                    self._refusing_since = self._refusing_since or now
            return now - (self._refusing_since or now)

    def _advance(self) -> Reading:
        now_ns, passed_ns = time.time_ns(), self._reading.passed_ns
        positions = self._log.positions(Stream.SPANS)
        marks = self._marks
        if len(marks) == _MOST_MARKS:
            marks.pop()
        marks.append((now_ns, {partition: end for partition, (_, end) in positions.items()}))
        while marks and all(positions[number][0] >= end for number, end in marks[0][1].items()):
            passed_ns, _ = marks.popleft()
        return Reading(passed_ns, (now_ns - marks[0][0]) / 1e9 if marks else 0)
