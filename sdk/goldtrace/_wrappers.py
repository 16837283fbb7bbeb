"""A stand-in for each kind of function, of the same kind, since frameworks inspect that."""

import inspect
import sys
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Generator, Iterator
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any, get_origin

from goldtrace import _interception, _spans
from goldtrace._calls import Call, Traced
from goldtrace._interception import Answer
from goldtrace._streams import body_of, follow_stream
from goldtrace._values import restore


def wrap(traced: Traced) -> Callable[..., Any]:
    function = traced.function
    for candidate in (function, type(function).__call__):
        if inspect.iscoroutinefunction(candidate):
            return _wrap_coroutine(traced)
        if inspect.isgeneratorfunction(candidate):
            return _wrap_generator(traced)
        if inspect.isasyncgenfunction(candidate):
            return _wrap_async_generator(traced)
    return _wrap_plain(traced)


def _wrap_plain(traced: Traced) -> Callable[..., Any]:
    function = traced.function

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if _spans.tracing is None and _interception.interceptor is None:
            return function(*args, **kwargs)
        call = Call(traced, args, kwargs)
        with call:
            answer = call.answer(args, kwargs)
            result = function(*args, **kwargs) if answer is None else _plain(traced, answer)
        return _finish_or_follow(call, result)

    return wrapper


def _wrap_coroutine(traced: Traced) -> Callable[..., Any]:
    function = traced.function

    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        if _spans.tracing is None and _interception.interceptor is None:
            return await function(*args, **kwargs)
        call = Call(traced, args, kwargs)
        with call:
            answer = call.answer(args, kwargs)
            result = await function(*args, **kwargs) if answer is None else _result(traced, answer)
        return _finish_or_follow(call, result)

    return wrapper


def _wrap_generator(traced: Traced) -> Callable[..., Any]:
    function = traced.function

    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        if _spans.tracing is None and _interception.interceptor is None:
            return (yield from function(*args, **kwargs))
        call = Call(traced, args, kwargs)
        with call:
            answer = call.answer(args, kwargs)
            items = function(*args, **kwargs) if answer is None else _items(traced, answer)
        return (yield from _follow(call, items))

    return wrapper


def _wrap_async_generator(traced: Traced) -> Callable[..., Any]:
    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Call, Any]:
        call = Call(traced, args, kwargs)
        with call:
            answer = call.answer(args, kwargs)
            if answer is None:
                return call, traced.function(*args, **kwargs)
            return call, _async_items(traced, answer)

    return _async_follower(begin)


def _finish_or_follow(call: Call, result: Any) -> Any:
    """A function that returns a generator or a coroutine has its work still ahead of it."""
    kind = type(result)
    if kind is GeneratorType and inspect.getgeneratorstate(result) == inspect.GEN_CREATED:
        return _follow(call, result)
    if kind is AsyncGeneratorType:
        return _async_follower(lambda *_: (call, result))()
    if kind is CoroutineType:
        return _follow_coroutine(call, result)
    is_workflow = call.traced.step is None and _spans.tracing is not None
    if is_workflow and (body := body_of(result)) is not None:
        _follow_body(call, result, body)
    elif not (is_workflow and follow_stream(call, result)):
        call.finish(result)
    return result


def _follow_body(call: Call, response: Any, body: Any) -> None:
    """The server reads a response's body after the workflow has returned it, or never does."""
    items = body if type(body) is AsyncGeneratorType else (chunk async for chunk in body)
    response.body_iterator = followed = _async_follower(lambda *_: (call, items))()
    call.begin_yielding()
    weakref.finalize(followed, call.abandon).atexit = False


async def _follow_coroutine(call: Call, coroutine: Coroutine[Any, Any, Any]) -> Any:
    with call:
        result = await coroutine
    return _finish_or_follow(call, result)


def _follow(call: Call, items: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """`yield from`, with the span current only while the generator's own code runs."""
    call.begin_yielding()
    resume: Callable[[Any], Any] = items.send
    value: Any = None
    while True:
        with call:
            try:
                item = resume(value)
            except StopIteration as stop:
                call.finish()
                return stop.value
        call.yielded(item)
        try:
            resume, value = items.send, (yield item)
        except GeneratorExit:
            call.stopped_early()
            with call:
                items.close()
            call.finish()
            raise
        except BaseException as thrown:
            resume, value = items.throw, thrown


def _async_follower(begin: Callable[..., tuple[Call, Any]]) -> Callable[..., Any]:
    """`_follow` for async generators, which cannot delegate to one another."""

    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        call, items = begin(args, kwargs)
        call.begin_yielding()
        step = _first_step(items)
        while True:
            with call:
                try:
                    item = await step
                except StopAsyncIteration:
                    call.finish()
                    return
            call.yielded(item)
            try:
                sent = yield item
            except GeneratorExit:
                call.stopped_early()
                with call:
                    await items.aclose()
                call.finish()
                raise
            except BaseException as thrown:
                step = items.athrow(thrown)
            else:
                step = items.asend(sent)

    return wrapper


def _first_step(items: AsyncGenerator[Any, Any]) -> Any:
    """Hidden from the event loop, which at shutdown would close it while its wrapper does too."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return items.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _plain(traced: Traced, answer: Answer) -> Any:
    """Under another decorator, a coroutine function or a generator looks like a plain function."""
    inner = inspect.unwrap(traced.function)
    # A decorator that blocks on the coroutine itself cannot be called from a running loop.
    if inspect.iscoroutinefunction(inner) and _loop_is_running():
        return _later(traced, answer)
    if inspect.isasyncgenfunction(inner):
        return _async_items(traced, answer)
    if inspect.isgeneratorfunction(inner):
        return _items(traced, answer)
    return _result(traced, answer)


def _loop_is_running() -> bool:
    import asyncio

    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


async def _later(traced: Traced, answer: Answer) -> Any:
    return _result(traced, answer)


def _result(traced: Traced, answer: Answer) -> Any:
    annotation = traced.parameters.annotation("return")
    origin = get_origin(annotation) or annotation
    if origin in (Iterator, Generator):
        return _items(traced, answer)
    if origin in (AsyncIterator, AsyncGenerator):
        return _async_items(traced, answer)
    if answer.error is not None:
        raise answer.error
    return restore(answer.result, annotation)


def _items(traced: Traced, answer: Answer) -> Generator[Any, Any, None]:
    annotation = traced.parameters.yielded_annotation()
    result = answer.result
    for item in result if isinstance(result, list) else [] if result is None else [result]:
        yield restore(item, annotation)
    if answer.error is not None:
        raise answer.error


async def _async_items(traced: Traced, answer: Answer) -> AsyncGenerator[Any, Any]:
    for item in _items(traced, answer):
        yield item
