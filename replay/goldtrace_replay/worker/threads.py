"""Carry a case into the threads that it starts and the pools that it submits to.

A thread or task that may go on to serve other cases belongs to none. If it calls a tool or a
model, `cases.find` has the cases run apart.
"""

import functools
import queue
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from types import ModuleType
from typing import Any

from goldtrace_replay.worker import cases, imports, network

# Their threads outlive the case that happens to start them, and go on to serve others.
_POOL_MODULES = ("anyio.", "concurrent.futures.", "multiprocessing.", "opentelemetry.")
_FEEDER = "_goldtrace_feeder"
_SEVERAL = object()


def follow() -> None:
    """Only our own context variables are carried; the app's behave as in production."""
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start_in_case(thread: Any) -> None:
        run = cases.current.get()
        if run is None or _belongs_to_pool(thread):
            return start(thread)
        if not thread.daemon or cases.one_at_a_time:
            thread.run = functools.partial(_call_for, run, False, thread.run)
        start(thread)
        return run.background.append(thread.join)

    def submit_in_case(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        run = cases.current.get()
        future = submit(pool, _call_for, run, network.cleared.get(), function, *args, **kwargs)
        if run is not None:
            run.background.append(functools.partial(wait, [future]))
        return future

    threading.Thread.start = start_in_case  # type: ignore[method-assign,assignment]
    ThreadPoolExecutor.submit = submit_in_case  # type: ignore[method-assign]
    _watch_queue(queue.Queue, "put", "get")
    imports.after_import("asyncio.queues", _watch_async_queues)


def _watch_async_queues(module: ModuleType) -> None:
    _watch_queue(module.Queue, "put_nowait", "get_nowait")  # `put` and `get` end in these


def _watch_queue(kind: Any, put_name: str, get_name: str) -> None:
    """Whoever takes work from a queue that another case has fed is no longer one case's own."""
    put, get = getattr(kind, put_name), getattr(kind, get_name)

    def put_for_case(self: Any, *args: Any, **kwargs: Any) -> Any:
        if run := cases.current.get():
            vars(self)[_FEEDER] = run if vars(self).get(_FEEDER, run) is run else _SEVERAL
        return put(self, *args, **kwargs)

    def get_for_case(self: Any, *args: Any, **kwargs: Any) -> Any:
        item = get(self, *args, **kwargs)
        run = cases.current.get()
        # A stack holds spare connections, as in urllib3, and not work.
        holds_work = "Lifo" not in type(self).__name__
        if run and holds_work and vars(self).get(_FEEDER) not in (None, run):
            cases.current.set(None)
        return item

    setattr(kind, put_name, put_for_case)
    setattr(kind, get_name, get_for_case)


def _belongs_to_pool(thread: threading.Thread) -> bool:
    owners = (type(thread), getattr(thread, "_target", None))
    return any(str(getattr(each, "__module__", "")).startswith(_POOL_MODULES) for each in owners)


def _call_for(
    run: cases.CaseRun | None,
    cleared: bool,
    function: Callable[..., Any],
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    in_case, in_request = cases.current.set(run), network.cleared.set(cleared)
    try:
        return function(*args, **kwargs)
    finally:
        network.cleared.reset(in_request)
        cases.current.reset(in_case)
