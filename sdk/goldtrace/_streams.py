"""Record the text of a client's own stream, when a workflow returns one.

The app gets the very object that the client made, with all its methods. Only its class is
exchanged, for a subclass that tells the workflow's call of each event that passes.
"""

import functools
import inspect
import sys
import weakref
from collections.abc import AsyncIterator, Iterator
from typing import Any

from goldtrace._calls import Call
from goldtrace._spans import warn_once

_TAP = "_goldtrace_tap"
_READ_BY = ("__iter__", "__aiter__", "__enter__", "__aenter__")


def stream_in(result: Any) -> Any:
    """The stream that a result is or holds, or the manager that opens one. Otherwise None."""
    if type(result) is dict and "ResponseMetadata" in result:  # as boto3 returns it
        result = result.get("stream")
    kind = type(result)
    if "Stream" not in kind.__name__ or kind.__module__.split(".")[0] in sys.stdlib_module_names:
        return None
    # A pydantic model can be iterated too, over its fields.
    readable = any(hasattr(kind, name) for name in _READ_BY) and not hasattr(kind, "model_fields")
    return result if readable else None


def body_of(result: Any) -> Any:
    """The chunks of a Starlette or FastAPI response that streams. Otherwise None."""
    responses = sys.modules.get("starlette.responses")
    if isinstance(result, getattr(responses, "Response", ())):
        return getattr(result, "body_iterator", None)
    return None


def follow_stream(call: Call, result: Any) -> bool:
    """Finish the call when its stream ends, is closed or is dropped. False if it returned none."""
    stream = stream_in(result)
    if stream is None or not (tap := _Tap(call)).attach(stream):
        return False
    call.begin_yielding()
    weakref.finalize(stream, tap.close).atexit = False
    return True


class _Tap:
    def __init__(self, call: Call) -> None:
        self.call = call
        # One way of reading a stream may be built on another, and an event must count once.
        self.reading = False

    def attach(self, stream: Any) -> bool:
        try:
            if _TAP in vars(stream):  # a workflow within this one has returned it
                inner = vars(stream)[_TAP]
                inner.call = _Both(inner.call, self.call)
                return True
            stream.__class__ = _tapped(stream.__class__)
            vars(stream)[_TAP] = self
        except Exception as fault:
            warn_once("Goldtrace could not follow the stream that a workflow returned: %r", fault)
            return False
        return True

    def next(self, advance: Any) -> Any:
        if self.reading:
            return advance()
        self.reading = True
        try:
            with self.call:
                try:
                    event = advance()
                except StopIteration:
                    self.call.finish()
                    raise
        finally:
            self.reading = False
        self.call.yielded(event)
        return event

    async def anext(self, advance: Any) -> Any:
        if self.reading:
            return await advance()
        self.reading = True
        try:
            with self.call:
                try:
                    event = await advance()
                except StopAsyncIteration:
                    self.call.finish()
                    raise
        finally:
            self.reading = False
        self.call.yielded(event)
        return event

    def close(self) -> None:
        """This does nothing after the last event, which has finished the call."""
        if not self.reading:
            self.call.abandon()


class _Both:
    """Two calls that return the same stream. The inner one's span is current while it is read."""

    def __init__(self, inner: Any, outer: Call) -> None:
        self._calls = inner, outer

    def __enter__(self) -> None:
        self._calls[0].__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._calls[0].__exit__(kind, error, traceback)
        if error is not None:
            self._calls[1].finish(error=error)

    def __getattr__(self, name: str) -> Any:
        return lambda *args, **kwargs: [getattr(c, name)(*args, **kwargs) for c in self._calls]


def _tap_of(stream: Any) -> _Tap:
    tap: _Tap = vars(stream)[_TAP]
    return tap


def _untapped(stream: Any) -> Any:
    return super(type(stream), stream)


def _iterate(stream: Any) -> Iterator[Any]:
    advance = _untapped(stream).__iter__().__next__
    while True:
        try:
            event = _tap_of(stream).next(advance)
        except StopIteration:
            return
        yield event


async def _iterate_async(stream: Any) -> AsyncIterator[Any]:
    advance = _untapped(stream).__aiter__().__anext__
    while True:
        try:
            event = await _tap_of(stream).anext(advance)
        except StopAsyncIteration:
            return
        yield event


def _enter(manager: Any) -> Any:
    with _tap_of(manager).call:
        return _opened(manager, _untapped(manager).__enter__())


async def _enter_async(manager: Any) -> Any:
    with _tap_of(manager).call:
        return _opened(manager, await _untapped(manager).__aenter__())


def _opened(manager: Any, stream: Any) -> Any:
    if stream is not manager and _tap_of(manager).attach(stream):
        vars(stream)["_goldtrace_manager"] = manager  # dropping it would finish the call
    return stream


def _closing(close: Any) -> Any:
    def close_sync(stream: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return close(stream, *args, **kwargs)
        finally:
            _tap_of(stream).close()

    async def close_async(stream: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return await close(stream, *args, **kwargs)
        finally:
            _tap_of(stream).close()

    return close_async if inspect.iscoroutinefunction(close) else close_sync


@functools.cache
def _tapped(base: Any) -> type:
    methods: dict[str, Any] = {
        "__iter__": _iterate,
        "__aiter__": _iterate_async,
        "__next__": lambda stream: _tap_of(stream).next(_untapped(stream).__next__),
        "__anext__": lambda stream: _tap_of(stream).anext(_untapped(stream).__anext__),
        "__enter__": _enter,
        "__aenter__": _enter_async,
    }
    for name in ("close", "aclose", "__exit__", "__aexit__"):
        methods[name] = _closing(getattr(base, name, None))
    overrides = {name: method for name, method in methods.items() if hasattr(base, name)}
    return type(base.__name__, (base,), {**overrides, "__module__": base.__module__})
