"""When a projector stops gathering events and stores them.

A batch costs ClickHouse tens of milliseconds whatever its size. So an event in a quiet time is
stored at once, and a steady trickle in few batches.
"""

import threading
import time

from goldtrace_collector.log.base import Consumer, Entry

BATCH_BYTES = 16 * 2**20
POLL_SECONDS = 0.5
# A pause is the time that this many events have been taking to arrive, within these bounds.
_PAUSE_EVENTS = 10
_SHORTEST_PAUSE_SECONDS = 0.04
_LONGEST_PAUSE_SECONDS = 0.2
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
        began, room = time.monotonic(), BATCH_BYTES - _size(entries)
        while room > 0 and (age := time.monotonic() - began) < _LONGEST_SECONDS:
            pause = max(_PAUSE_EVENTS * age / len(entries), _SHORTEST_PAUSE_SECONDS)
            if self._stopping.wait(min(pause, _LONGEST_PAUSE_SECONDS, _LONGEST_SECONDS - age)):
                break
            more = self._consumer.poll(0, room)
            entries += more
            room -= _size(more)
            if not more and time.monotonic() >= self._due:
                break
        if room > 0:
            earliest = time.monotonic() - _BURST_BATCHES * _PACE_SECONDS
            self._due = max(self._due, earliest) + _PACE_SECONDS
        return entries


def _size(entries: list[Entry]) -> int:
    return sum(len(entry.record.value or b"") for entry in entries)
