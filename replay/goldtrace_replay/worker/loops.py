"""The event loop for async candidates.

All cases in a worker share one loop, as requests do in production, so the app's clients, locks and
queues work as they do there. A worker that runs one case at a time has it on its main thread.
"""

import asyncio
import contextvars
import functools
import threading
import time
from collections.abc import Coroutine
from queue import SimpleQueue
from typing import Any

from goldtrace_replay.worker import cases

# A case that keeps the loop for this long is making a blocking call, which holds up the others.
_BLOCKED_SECONDS = 0.25


class _Handed:
    """A coroutine that a case's thread hands to the loop, and then waits for."""

    def __init__(self, work: Coroutine[Any, Any, Any]) -> None:
        self._work = work
        self._context = contextvars.copy_context()
        self.ended: SimpleQueue[asyncio.Task[Any]] = SimpleQueue()

    def start(self, loop: asyncio.AbstractEventLoop) -> None:
        # The loop refers to a task only weakly, so it is kept here.
        self._task = self._context.run(loop.create_task, _caught(self._work))
        self._task.add_done_callback(self.ended.put)


_creating = threading.Lock()
_arrived: list[_Handed] = []


class _Loop(asyncio.SelectorEventLoop):
    def create_task(self, coro: Any, **options: Any) -> Any:
        task = super().create_task(coro, **options)
        if run := cases.current.get():
            run.tasks.append(task)
        return task


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = _Loop()
    if cases.one_at_a_time:
        asyncio.set_event_loop(loop)
        return loop
    outside_any_case = cases.current.set(None)
    # Threads that the app starts from the loop inherit its flag, which `threads` reads.
    threading.Thread(target=loop.run_forever, daemon=False).start()
    threading.Thread(target=_watch, args=[loop], daemon=True).start()
    cases.current.reset(outside_any_case)
    return loop


def _watch(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        answered = threading.Event()
        loop.call_soon_threadsafe(answered.set)
        imported = _is_importing()
        while not answered.wait(_BLOCKED_SECONDS):
            was_importing, imported = imported, _is_importing()
            if len(cases.running) > 1 and not (was_importing or imported):
                cases.run_apart("One case blocked the event loop that all of them share")
        time.sleep(_BLOCKED_SECONDS / 10)


def _is_importing() -> bool:
    """An import blocks the loop only once."""
    return any(run.importing_since for run in list(cases.running.values()))


def run(work: Coroutine[Any, Any, Any]) -> Any:
    with _creating:
        loop = _loop()
    if cases.one_at_a_time:
        return loop.run_until_complete(work)
    handed = _Handed(work)
    with _creating:
        _arrived.append(handed)
        is_first = len(_arrived) == 1
    # Waking the loop once for all that have arrived is far cheaper than `run_coroutine_threadsafe`.
    if is_first:
        loop.call_soon_threadsafe(_start_arrived, loop)
    result, error = handed.ended.get().result()
    if error is not None:
        raise error
    return result


def _start_arrived(loop: asyncio.AbstractEventLoop) -> None:
    with _creating:
        arrived, _arrived[:] = _arrived[:], []
    for each in arrived:
        each.start(loop)


async def _caught(work: Coroutine[Any, Any, Any]) -> tuple[Any, BaseException | None]:
    """Left alone, one case's SystemExit would stop the loop for all."""
    try:
        return await work, None
    except BaseException as error:
        return None, error


async def wait_for_tasks(tasks: list[Any], seconds: float) -> None:
    await asyncio.wait(tasks, timeout=seconds)
