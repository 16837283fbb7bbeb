"""One backoff and one rate limit, shared by everything that calls an endpoint."""

import math
import threading
import time
from collections.abc import Mapping

from goldtrace_schemas.retrying import Backoff, retry_after

FIRST_BACKOFF_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 30.0
LONGEST_RETRY_AFTER_SECONDS = 120.0


class Throttle:
    """Call `wait` before each request, then `back_off` if it was refused, else `succeeded`."""

    def __init__(self, per_minute: float | None = None) -> None:
        self._interval = 60 / per_minute if per_minute else 0.0
        self._lock = threading.Lock()
        self._next_slot = -math.inf
        self._paused_until = -math.inf
        self._backoff = Backoff(FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS)

    def wait(self) -> None:
        """Blocks until a request may start."""
        while True:
            with self._lock:
                now = time.monotonic()
                slot = max(now, self._next_slot, self._paused_until)
                self._next_slot = slot + self._interval
            if slot > now:
                time.sleep(slot - now)
            if self._paused_until <= slot:  # else a pause began meanwhile: queue again
                return

    def back_off(self, headers: Mapping[str, str] | None = None) -> float:
        """Pauses every caller, for as long as the reply's headers ask. Returns that time."""
        asked = retry_after(headers or {})
        with self._lock:
            now = time.monotonic()
            if asked is not None:
                asked = min(asked, LONGEST_RETRY_AFTER_SECONDS)
                self._paused_until = max(self._paused_until, now + asked)
            elif now >= self._paused_until:  # requests refused together are one refusal
                self._paused_until = now + self._backoff.next()
            return self._paused_until - now

    def succeeded(self) -> None:
        with self._lock:
            self._backoff.reset()
