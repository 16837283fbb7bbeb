"""Event loops for async candidates.

Each thread has a loop of its own, so that a blocking call holds up no other case. That cannot work
for an app whose cases share a semaphore, queue or session: the first sign of one makes the parent
start again with a single loop, as in production.
"""

import asyncio
import asyncio.mixins
import functools
import threading
from collections.abc import AsyncIterable, Awaitable, Coroutine
from typing import Any

from goldtrace_replay.worker import cases, channel
from goldtrace_replay.worker.messages import NeedsSharedLoop

_local = threading.local()
_creating_shared_loop = threading.Lock()


class _Loop(asyncio.SelectorEventLoop):
    def create_task(self, coro: Any, **options: Any) -> Any:
        task = super().create_task(coro, **options)
        if run := cases.current.get():
            run.tasks.append(task)
        return task


class _PrivateLoop(_Loop):
    def __init__(self) -> None:
        self._owner = threading.get_ident()
        super().__init__()

    def call_soon(self, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        self._check_owner()
        return super().call_soon(*args, **kwargs)

    def call_at(self, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        self._check_owner()
        return super().call_at(*args, **kwargs)

    def _check_owner(self) -> None:
        if threading.get_ident() != self._owner and hasattr(_local, "loop"):
            channel.send(NeedsSharedLoop())


def _notice_shared_primitives() -> None:
    mixin = asyncio.mixins._LoopBoundMixin
    get_loop = mixin._get_loop  # type: ignore[attr-defined]

    def get_loop_or_tell(primitive: Any) -> Any:
        try:
            return get_loop(primitive)
        except RuntimeError:
            if isinstance(primitive._loop, _PrivateLoop):
                channel.send(NeedsSharedLoop())
            raise

    mixin._get_loop = get_loop_or_tell  # type: ignore[attr-defined]


_notice_shared_primitives()


def own_loop() -> asyncio.AbstractEventLoop:
    if not hasattr(_local, "loop"):
        _local.loop = _PrivateLoop()
        asyncio.set_event_loop(_local.loop)
    loop: asyncio.AbstractEventLoop = _local.loop
    return loop


@functools.cache
def _shared_loop() -> asyncio.AbstractEventLoop:
    loop = _Loop()
    outside_any_case = cases.current.set(None)
    threading.Thread(target=loop.run_forever, daemon=True).start()
    cases.current.reset(outside_any_case)
    return loop


def run(work: Coroutine[Any, Any, Any], shared: bool) -> Any:
    if shared:
        with _creating_shared_loop:
            loop = _shared_loop()
        return asyncio.run_coroutine_threadsafe(work, loop).result()
    try:
        return own_loop().run_until_complete(work)
    except RuntimeError as error:
        if "attached to a different loop" in str(error):
            channel.send(NeedsSharedLoop())
        raise


async def result_of(pending: Awaitable[Any] | AsyncIterable[Any]) -> Any:
    if isinstance(pending, Awaitable):
        return await pending
    return [item async for item in pending]


async def wait_for_tasks(tasks: list[Any], seconds: float) -> None:
    await asyncio.wait(tasks, timeout=seconds)
