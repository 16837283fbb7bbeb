"""Carry a case into the threads that it starts and the pools that it submits to."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from goldtrace_replay.worker import cases, network

# Their threads outlive the case that happens to start them, and go on to serve others.
_POOL_MODULES = ("anyio.", "concurrent.futures.", "multiprocessing.", "opentelemetry.")


def follow() -> None:
    """Only our own context variables are carried; the app's behave as in production."""
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start_in_case(thread: Any) -> None:
        run = cases.current.get()
        if run is None or _belongs_to_pool(thread):
            return start(thread)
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
