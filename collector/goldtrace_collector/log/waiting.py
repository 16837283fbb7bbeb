"""Short waits for work that goes on elsewhere."""

import time
from collections.abc import Callable

from goldtrace_collector.log.base import EventLog, Stream

_PAUSE_SECONDS = 0.1


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(_PAUSE_SECONDS)
    return True


def wait_for_projector(log: EventLog, stream: Stream, seconds: float = 5) -> bool:
    """Whether all that was appended before this call got stored. Later traffic does not count."""
    ends = {partition: end for partition, (_, end) in log.positions(stream).items()}

    def passed() -> bool:
        now = log.positions(stream)
        return all(now[partition][0] >= end for partition, end in ends.items())

    return wait_until(passed, seconds)
