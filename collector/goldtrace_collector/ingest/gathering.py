"""When a projector stops gathering events and stores them.

A batch costs ClickHouse tens of milliseconds whatever its size. So an event in a quiet time is
stored at once, and a steady trickle in few batches.
"""

import threading
import time

from goldtrace_collector.log.base import Consumer, Entry

BATCH_BYTES = 16 * 2**20
POLL_SECONDS = 0.5
_PAUSE_SECONDS = 0.07
_LONGEST_SECONDS = 3
# Once this many batches have come in quick succession, a pause ends only one batch a second.
_BURST_BATCHES = 10
_PACE_SECONDS = 1


class Gatherer:
    def __init__(self, consumer: Consumer, stopping: threading.Event) -> None:
        self._consumer = consumer
        self._stopping = stopping
        self._due = float("-inf")

    def batch(self) -> list[Entry]:
        """Gather until events pause, or the batch is full or old. It is empty in an idle time."""
        entries = self._consumer.poll(POLL_SECONDS, BATCH_BYTES)
        if not entries:
            return []
        deadline, room = time.monotonic() + _LONGEST_SECONDS, BATCH_BYTES - _size(entries)
        while room > 0 and time.monotonic() < deadline and not self._stopping.wait(_PAUSE_SECONDS):
            more = self._consumer.poll(0, room)
            entries += more
            room -= _size(more)
            if not more and (now := time.monotonic()) >= self._due:
                self._due = max(self._due, now - _BURST_BATCHES * _PACE_SECONDS) + _PACE_SECONDS
                break
        return entries


def _size(entries: list[Entry]) -> int:
    return sum(len(entry.record.value or b"") for entry in entries)
