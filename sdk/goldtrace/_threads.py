"""Carry the current span into thread pools, or a tool run in one would be missing from it."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from goldtrace._spans import OpenSpan, current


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


def _run_in(span: OpenSpan, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    entered = span.enter()
    try:
        return function(*args, **kwargs)
    finally:
        span.leave(entered)
