"""Limits on the requests that a receiver holds, and how it refuses one."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from goldtrace_collector.metrics import Metrics
from goldtrace_collector.settings import Settings
from goldtrace_schemas.errors import GoldtraceError, TooLargeError, UnavailableError

logger = logging.getLogger(__name__)

# An exporter gives a request ten seconds in all, so it must hear of trouble before that.
ANSWER_SECONDS = 8
RETRY_SECONDS = 1
SLOW_UPLOAD_SECONDS = 3


class BusyError(UnavailableError):
    status = 429


class Admission:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.max_request_bytes = settings.max_request_mib * 2**20
        self._max_in_flight = settings.max_in_flight_mib * 2**20
        self._metrics = metrics
        self._in_flight = 0
        self._lock = threading.Lock()
        # How to end each upload that is under way, and when it began.
        self._uploads: dict[Callable[[], object], float] = {}
        metrics.in_flight.set_function(lambda: self._in_flight)

    def require_size(self, size: int) -> None:
        if size > self.max_request_bytes:
            raise TooLargeError(
                f"The request is over the limit of {self.max_request_bytes // 2**20} MiB, counted "
                "after decompression. Send smaller batches, or raise GOLDTRACE_MAX_REQUEST_MIB."
            )

    @contextmanager
    def request(self) -> Iterator[Callable[[int], None]]:
        """Wraps the handling of one request, which must declare the bytes that it holds.

        Every failure leaves as a `GoldtraceError`: an exporter drops a batch on a 500.
        """
        held, is_open = 0, True

        def hold(size: int) -> None:
            nonlocal held
            with self._lock:
                if not is_open or self._in_flight + size > self._max_in_flight:
                    self._end_slow_uploads()
                    raise BusyError("Too many requests are being written. Send this one again.")
                self._in_flight += size
                held += size

        try:
            yield hold
        except Exception as error:
            refusal = _as_refusal(error)
            self._metrics.refused.labels(refusal.status).inc()
            raise refusal from None
        finally:
            with self._lock:
                self._in_flight -= held
                is_open = False

    @contextmanager
    def uploading(self, end: Callable[[], object]) -> Iterator[None]:
        """Wrap the wait for a body. If it is slow while others need the room, `end` is called.

        `end` may be called from any thread, and must not block.
        """
        with self._lock:
            self._uploads[end] = time.monotonic()
        try:
            yield
        finally:
            with self._lock:
                self._uploads.pop(end, None)

    def end_slow_uploads(self, if_over: int) -> None:
        """End the slow uploads, if more than that many are under way."""
        with self._lock:
            if len(self._uploads) > if_over:
                self._end_slow_uploads()

    def _end_slow_uploads(self) -> None:
        for end, began in list(self._uploads.items()):
            if time.monotonic() - began > SLOW_UPLOAD_SECONDS:
                del self._uploads[end]
                end()


def _as_refusal(error: Exception) -> GoldtraceError:
    if isinstance(error, GoldtraceError):
        return error
    if isinstance(error, TimeoutError):
        return UnavailableError("The event log did not take the request in time. Send it again.")
    logger.error("An OTLP request failed", exc_info=error)
    return UnavailableError("The request failed; the server's log says why. Send it again.")


def refusal_headers(error: GoldtraceError) -> dict[str, str]:
    if isinstance(error, UnavailableError):
        return {"Retry-After": str(RETRY_SECONDS)}
    return {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
