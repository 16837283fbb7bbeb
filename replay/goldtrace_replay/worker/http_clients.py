"""Check HTTP requests by their URL: behind a proxy, the connection says nothing of the host."""

import copy
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from goldtrace_replay.worker import imports, network
from goldtrace_schemas.errors import GoldtraceError

HTTPX_PACKAGES = ("httpx", "httpx2")


def guard() -> None:
    for package in HTTPX_PACKAGES:
        imports.after_import(package, _patch_httpx)
    imports.after_import("requests.adapters", _patch_requests)
    imports.after_import("urllib.request", _patch_urllib)


def _patch_httpx(module: ModuleType) -> None:
    def url_of(transport: Any, request: Any) -> str | None:
        is_local = getattr(getattr(transport, "_pool", None), "_uds", None)  # a Unix socket
        return None if is_local else str(request.url)

    sync, transport = module.HTTPTransport, module.AsyncHTTPTransport
    sync.handle_request = _checked(sync.handle_request, url_of)
    handle = transport.handle_async_request

    async def handle_checked(self: Any, request: Any) -> Any:
        if (url := url_of(self, request)) is None:
            return await handle(self, request)
        network.check_url(url)
        with network.sending():
            return await handle(self, request)

    transport.handle_async_request = handle_checked
    if "_pool" not in transport.__init__.__code__.co_names:
        raise GoldtraceError(
            f"Replay cannot share a client of {module.__name__} {module.__version__} between "
            "event loops. Upgrade Goldtrace, or install an earlier version of that library."
        )
    transport._pool = property(_pool_of_this_loop, _set_pool)


def _patch_requests(module: ModuleType) -> None:
    def url_of(adapter: Any, request: Any, *_: Any) -> str | None:
        return request.url if request.url.startswith(("http://", "https://")) else None

    module.HTTPAdapter.send = _checked(module.HTTPAdapter.send, url_of)


def _patch_urllib(module: ModuleType) -> None:
    handler = module.AbstractHTTPHandler
    handler.do_open = _checked(handler.do_open, lambda _handler, _kind, request: request.full_url)


def _checked(send: Callable[..., Any], url_of: Callable[..., str | None]) -> Callable[..., Any]:
    @functools.wraps(send)
    def send_checked(*args: Any, **kwargs: Any) -> Any:
        try:
            url = url_of(*args)
        except TypeError:  # the request came by keyword; its connection is still checked
            url = None
        if url is None:
            return send(*args, **kwargs)
        network.check_url(url)
        with network.sending():
            return send(*args, **kwargs)

    return send_checked


def _set_pool(transport: Any, pool: Any) -> None:
    transport._unused_pool, transport._pools = pool, WeakKeyDictionary()


def _pool_of_this_loop(transport: Any) -> Any:
    """Connections belong to the loop that opened them, and a module's client serves many loops."""
    import asyncio

    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        return transport._unused_pool
    if (pool := transport._pools.get(loop)) is None:
        for closed in [each for each in transport._pools.copy() if each.is_closed()]:
            transport._pools.pop(closed, None)
        pool = transport._pools[loop] = copy.copy(transport._unused_pool)
        vars(pool).update({name: [] for name, kept in vars(pool).items() if kept == []})
    return pool
