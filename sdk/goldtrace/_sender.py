"""A bounded queue of finished spans, and the thread that empties it."""

import atexit
import os
import random
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from opentelemetry import context
from opentelemetry.sdk.trace import ReadableSpan

from goldtrace._encoding import encode_logs, encode_spans
from goldtrace._shared_tracing import to_span
from goldtrace._spans import logger, warn_once
from goldtrace._transport import THREAD_NAME, Collector, Reply
from goldtrace_schemas.retrying import Backoff
from goldtrace_schemas.span import Span

MAX_QUEUED = 20_000
MAX_QUEUED_BYTES = 64 << 20
BATCH = 512
BATCH_BYTES = 4 << 20
LINGER_SECONDS = 0.25
FIRST_RETRY_SECONDS = 0.25
LONGEST_RETRY_SECONDS = 8
GIVE_UP_SECONDS = 300
EXIT_SECONDS = 5

_SPAN_OVERHEAD_BYTES = 2000

_senders: "WeakSet[Sender]" = WeakSet()
_jitter = random.SystemRandom()


class Sender:
    def __init__(self, collector: Collector, redact: Callable[[list[Span]], object] | None) -> None:
        self.collector = collector
        self._redact = redact
        self._closing = False
        self._reset()
        _senders.add(self)

    def _reset(self) -> None:
        # Re-entrant, because collecting a generator can end a span while this thread holds it.
        self._changed = threading.Condition(threading.RLock())
        self._queue: deque[tuple[ReadableSpan | Span, int]] = deque()
        self._thread: threading.Thread | None = None
        self._bytes = 0  # the batch in flight included
        self._accepted = self._settled = self._sent = self._dropped = 0
        self._flush_until = self._dropped_at_flush = self._flushes = 0

    def after_fork(self) -> None:
        """What was queued is the parent's to send, and so are the thread and the connection."""
        self._reset()
        self.collector.forget_connection()

    def put(self, span: ReadableSpan | Span) -> None:
        size = _size(span)
        with self._changed:
            waiting = self._accepted - self._settled
            if waiting < MAX_QUEUED and self._bytes + size <= MAX_QUEUED_BYTES:
                self._queue.append((span, size))
                self._accepted += 1
                self._bytes += size
                if self._thread is None:
                    self._start()
                if len(self._queue) in (1, BATCH):
                    self._changed.notify_all()
                return
            self._dropped += 1
        warn_once("Goldtrace's queue is full, so spans are dropped; goldtrace.stats() counts them.")

    def count_dropped(self, count: int) -> None:
        with self._changed:
            self._dropped += count

    def counts(self) -> tuple[int, int, int]:
        with self._changed:
            return self._sent, self._dropped, self._accepted - self._settled

    def flush(self, timeout: float) -> bool:
        with self._changed:
            until = self._flush_until = self._accepted
            dropped_before = self._dropped_at_flush
            self._flushes += 1
            self._changed.notify_all()
            settled = self._changed.wait_for(lambda: self._settled >= until, timeout)
            self._dropped_at_flush = self._dropped
            return settled and self._dropped == dropped_before

    def close(self) -> None:
        """Send what is left without waiting for an absent collector, then end the thread."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()

    def _start(self) -> None:
        self._thread = threading.Thread(target=self._run, name=THREAD_NAME, daemon=True)
        try:
            self._thread.start()
        except RuntimeError:  # out of threads: the next span tries again
            self._thread = None
        if util := sys.modules.get("multiprocessing.util"):  # its children exit without `atexit`
            util.Finalize(None, _at_exit, exitpriority=0)

    def _run(self) -> None:
        # Or the app's HTTP instrumentation would trace these requests.
        context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        while batch := self._next_batch():
            sent = self._send_batch([span for span, _ in batch])
            with self._changed:
                self._sent += sent
                self._dropped += len(batch) - sent
                self._settled += len(batch)
                self._bytes -= sum(size for _, size in batch)
                self._changed.notify_all()
            del batch

    def _next_batch(self) -> list[tuple[ReadableSpan | Span, int]]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closing)
            self._changed.wait_for(self._batch_is_due, LINGER_SECONDS)
            batch: list[tuple[ReadableSpan | Span, int]] = []
            size = 0
            while self._queue and len(batch) < BATCH and size < BATCH_BYTES:
                batch.append(self._queue.popleft())
                size += batch[-1][1]
            if not batch:
                self._thread = None
                self.collector.close()
            return batch

    def _batch_is_due(self) -> bool:
        return len(self._queue) >= BATCH or self._settled < self._flush_until or self._closing

    def _send_batch(self, batch: list[ReadableSpan | Span]) -> int:
        """How many were acknowledged. Spans that could not be redacted are never sent."""
        sent = 0
        try:
            spans = [span if isinstance(span, Span) else to_span(span) for span in batch]
            if self._redact:
                self._redact(spans)
            sent += self._send([span for span in spans if span.kind != "log"])
            sent += self._send([span for span in spans if span.kind == "log"])
        except Exception as fault:
            warn_once("Goldtrace could not send spans: %r", fault)
        return sent

    def _send(self, spans: list[Span]) -> int:
        if not spans:
            return 0
        if spans[0].kind == "log":
            reply = self._post_until_answered("/v1/logs", encode_logs(spans))
        else:
            reply = self._post_until_answered("/v1/traces", encode_spans(spans))
        if reply.status == 413 and len(spans) > 1:
            half = len(spans) // 2
            return self._send(spans[:half]) + self._send(spans[half:])
        if reply.problem:
            warn_once(f"Goldtrace dropped spans (status {reply.status}): %s", reply.problem)
        return max(len(spans) - reply.rejected, 0) if reply.accepted else 0

    def _post_until_answered(self, path: str, body: bytes) -> Reply:
        give_up = time.monotonic() + GIVE_UP_SECONDS
        backoff = Backoff(FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
        while True:
            flushes, closing = self._flushes, self._closing
            reply = self.collector.post(path, body)
            delay = max(reply.retry_after, backoff.next() * _jitter.uniform(0.5, 1))
            hopeless = closing and reply.status is None
            if not reply.retryable or hopeless or time.monotonic() + delay > give_up:
                return reply
            warn_once("Goldtrace will keep trying to send: %s", reply.problem)
            time.sleep(reply.retry_after)
            self._wait_unless_hurried(delay - reply.retry_after, flushes, closing)

    def _wait_unless_hurried(self, seconds: float, flushes: int, closing: bool) -> None:
        with self._changed:
            self._changed.wait_for(
                lambda: (self._flushes, self._closing) != (flushes, closing), seconds
            )


def _size(span: ReadableSpan | Span) -> int:
    size = _SPAN_OVERHEAD_BYTES + _attributes_size(span.attributes)
    if isinstance(span, Span):
        for each in span.events:
            size += _attributes_size(each["attributes"])
    elif not span.status.is_unset:
        size += sum(_attributes_size(event.attributes) for event in span.events)
    return size


def _attributes_size(attributes: Any) -> int:
    # The copy is a plain dict, several times quicker to walk than OpenTelemetry's mapping.
    return sum(map(sys.getsizeof, attributes.copy().values()))


@atexit.register
def _at_exit() -> None:
    deadline = time.monotonic() + EXIT_SECONDS
    for sender in list(_senders):
        _senders.discard(sender)
        sender.close()
        sender.flush(max(deadline - time.monotonic(), 0))
        _, dropped, queued = sender.counts()
        if dropped + queued:
            logger.warning("Goldtrace did not deliver %d spans.", dropped + queued)


def _after_fork() -> None:
    for sender in _senders:
        sender.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
