"""Carry the current span to pools and worker threads, or a tool run there would be lost."""

import functools
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from queue import Queue
from typing import Any

from goldtrace._spans import OpenSpan, current, handed_over

_SENDERS = "_goldtrace_senders"
_work_queue: ContextVar[int | None] = ContextVar("goldtrace_work_queue", default=None)


@functools.cache
def follow_thread_pools() -> None:
    """Only our own context variable is carried; the app's behave as they always did."""
    submit: Any = ThreadPoolExecutor.submit

    @functools.wraps(submit)
    def submit_in_span(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if span := current.get():
            function = functools.partial(_run_in, span, function)
        return submit(pool, function, *args, **kwargs)

    ThreadPoolExecutor.submit = submit_in_span  # type: ignore[method-assign]
    _follow_queues()


def _follow_queues() -> None:
    """These are the hooks that subclasses override, and they run under the queue's own lock."""
    put, get = Queue._put, Queue._get

    def put_from_span(queue: Any, item: Any) -> None:
        put(queue, item)
        if span := current.get():
            senders = vars(queue).setdefault(_SENDERS, {})
            # An object that is queued twice, such as a small number, keeps its senders in order.
            senders.setdefault(id(item), deque()).append(span)

    def get_for_span(queue: Any) -> Any:
        item = get(queue)
        if (senders := vars(queue).get(_SENDERS)) is None:
            return item
        waiting = senders.get(id(item))
        sender = waiting.popleft() if waiting else None
        if not queue.queue:
            senders.clear()
        elif not waiting:
            senders.pop(id(item), None)
        # A worker keeps to its first queue, since another may hold only things that it borrows.
        if _work_queue.get() in (None, id(queue)):
            _work_queue.set(id(queue))
            handed_over.set(sender)
        return item

    Queue._put, Queue._get = put_from_span, get_for_span  # type: ignore[method-assign,assignment]


def _run_in(span: OpenSpan, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    entered = span.enter()
    try:
        return function(*args, **kwargs)
    finally:
        span.leave(entered)
