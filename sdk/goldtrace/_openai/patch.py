"""Hooks into the `openai` client, without being the one to import it.

`request` is where every way of calling meets: create, parse, stream, raw responses and Azure.
The reply is read from HTTP, so the app gets the client's own objects, untouched.
"""

import functools
import importlib
import sys
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from goldtrace._openai.call import ModelCall, start_call
from goldtrace._spans import warn_once

_CLIENT_MODULE = "openai._base_client"

_in_flight: ContextVar[ModelCall | None] = ContextVar("goldtrace_model_call", default=None)


@functools.cache
def trace_openai() -> None:
    if _CLIENT_MODULE in sys.modules:
        _patch(importlib.import_module(_CLIENT_MODULE))
    else:
        sys.meta_path.insert(0, _PatchOnImport())


class _PatchOnImport:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != _CLIENT_MODULE:
            return None
        # Later finders only: another tool's hook before this one may already be asking us.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                spec.loader = _PatchingLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _PatchingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _patch(module)


def _patch(module: ModuleType) -> None:
    try:
        for client, traced, watch in (
            (module.SyncAPIClient, _traced_request, _watch),
            (module.AsyncAPIClient, _traced_async_request, _watch_async),
        ):
            client._process_response = _observed(client._process_response, watch)
            client.request = traced(client.request)
    except AttributeError as fault:
        warn_once("Goldtrace cannot trace this version of openai: %s", fault)


def _traced_request(request: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(request)
    def traced(client: Any, cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        with _requesting(start_call(client, options)):
            return request(client, cast_to, options, *args, **kwargs)

    return traced


def _traced_async_request(request: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(request)
    async def traced(client: Any, cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        with _requesting(start_call(client, options)):
            return await request(client, cast_to, options, *args, **kwargs)

    return traced


@contextmanager
def _requesting(call: ModelCall | None) -> Iterator[None]:
    outer = _in_flight.get()
    _in_flight.set(call)
    try:
        yield
    except BaseException as error:
        if call:
            call.finish(error)
        raise
    finally:
        _in_flight.set(outer)
    if call and not call.watched:
        call.finish()


def _observed(process: Callable[..., Any], watch: Callable[..., None]) -> Callable[..., Any]:
    """Sees the reply before `parse` can refuse it, so that its tokens still count."""

    @functools.wraps(process)
    def observed(client: Any, *args: Any, **kwargs: Any) -> Any:
        if call := _in_flight.get():
            try:
                response = kwargs["response"]
                if response.is_closed:
                    call.read(response.content)
                else:
                    watch(call, response)
                    weakref.finalize(response, call.finish)
                    call.watched = True
            except Exception as fault:
                warn_once("Goldtrace could not follow an openai response: %r", fault)
        return process(client, *args, **kwargs)

    return observed


def _watch(call: ModelCall, response: Any) -> None:
    iter_bytes, close = response.iter_bytes, response.close

    def watched_bytes(*args: Any, **kwargs: Any) -> Iterator[bytes]:
        with call.receiving():
            for chunk in iter_bytes(*args, **kwargs):
                with call.handing_over(chunk):
                    yield chunk

    def watched_close() -> None:
        call.closed()
        close()

    response.iter_bytes, response.close = watched_bytes, watched_close


def _watch_async(call: ModelCall, response: Any) -> None:
    aiter_bytes, aclose = response.aiter_bytes, response.aclose

    async def watched_bytes(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
        with call.receiving():
            async with aclosing(aiter_bytes(*args, **kwargs)) as chunks:
                async for chunk in chunks:
                    with call.handing_over(chunk):
                        yield chunk

    async def watched_close() -> None:
        call.closed()
        await aclose()

    response.aiter_bytes, response.aclose = watched_bytes, watched_close
