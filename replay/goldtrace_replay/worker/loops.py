"""The event loop for async candidates.

All cases in a worker share one loop, as requests do in production, so the app's clients, locks and
queues work as they do there. A worker that runs one case at a time has it on its main thread.
"""

import asyncio
import functools
import threading
import time
from collections.abc import Coroutine
from typing import Any

from goldtrace_replay.worker import cases

# A case that keeps the loop for this long is making a blocking call, which holds up the others.
_BLOCKED_SECONDS = 0.25

_creating = threading.Lock()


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
    result, error = asyncio.run_coroutine_threadsafe(_caught(work), loop).result()
    if error is not None:
        raise error
    return result


async def _caught(work: Coroutine[Any, Any, Any]) -> tuple[Any, BaseException | None]:
    """Left alone, one case's SystemExit would stop the loop for all."""
    try:
        return await work, None
    except BaseException as error:
        return None, error


async def wait_for_tasks(tasks: list[Any], seconds: float) -> None:
    await asyncio.wait(tasks, timeout=seconds)
