"""Whose turn it is at an endpoint. Kept in the parent, so that all workers share one limit."""

import threading
import time
from collections import Counter
from collections.abc import Hashable, Mapping
from concurrent.futures import Future
from weakref import WeakValueDictionary

from goldtrace_evaluators.throttle import Throttle

# Both count from the endpoint's last accepted request.
MAX_REFUSALS = 10
PATIENCE_SECONDS = 90


class Pacer:
    def __init__(self, per_minute: float | None) -> None:
        self._throttle = Throttle(per_minute)
        self._lock = threading.Lock()
        self._refusals: Counter[Hashable] = Counter()
        self._refusing_since: float | None = None
        self._hopeless = False
        self._closed_until = 0.0

    def turn(self, request: Hashable, refusal: Mapping[str, str] | None) -> Future[bool]:
        """Ends in True when the request may be sent, or in False when it is to be given up."""
        turn: Future[bool] = Future()
        turn.set_running_or_notify_cancel()
        if refusal is not None:
            self._back_off(request, refusal)
        if self._hopeless and (refusal is not None or time.monotonic() < self._closed_until):
            turn.set_result(False)
        else:
            threading.Thread(target=self._grant, args=(turn,), daemon=True).start()
        return turn

    def accepted(self) -> None:
        self._throttle.succeeded()
        with self._lock:
            self._refusals.clear()
            self._refusing_since = None
            self._hopeless = False

    def _back_off(self, request: Hashable, headers: Mapping[str, str]) -> None:
        pause = self._throttle.back_off(headers)
        with self._lock:
            now = time.monotonic()
            self._closed_until = now + pause
            self._refusing_since = self._refusing_since or now
            self._refusals[request] += 1
            self._hopeless |= (
                self._refusals[request] >= MAX_REFUSALS
                or now - self._refusing_since > PATIENCE_SECONDS
            )

    def _grant(self, turn: Future[bool]) -> None:
        self._throttle.wait()
        turn.set_result(True)


_in_use: WeakValueDictionary[tuple[str, float | None], Pacer] = WeakValueDictionary()
_in_use_lock = threading.Lock()


class Pacers:
    """An executor's pacers. A candidate and a baseline that call one endpoint get the same."""

    def __init__(self, per_minute: float | None) -> None:
        self._per_minute = per_minute
        self._held: dict[str, Pacer] = {}

    def __getitem__(self, endpoint: str) -> Pacer:
        with _in_use_lock:
            if endpoint not in self._held:
                key = (endpoint, self._per_minute)
                self._held[endpoint] = _in_use.setdefault(key, Pacer(self._per_minute))
            return self._held[endpoint]

    def release(self) -> None:
        self._held.clear()
