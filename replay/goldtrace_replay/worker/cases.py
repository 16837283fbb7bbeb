"""The cases that are running, which of them a piece of code works for, and what went wrong."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from goldtrace_replay.worker import channel
from goldtrace_replay.worker.messages import Refused, RunApart, RunCase, Status
from goldtrace_schemas.span import Span


class CaseRun:
    def __init__(self, request: RunCase) -> None:
        self.request = request
        self.lock = threading.RLock()
        self.problem: tuple[Status, str] | None = None
        self.over = False
        self.overran = False
        self.streamed = False  # its output is the text of a stream
        self.reached_out = False  # to somewhere that may have charged for it
        self.workflow: str | None = None
        self.version: str | None = None
        self.spans: list[Span] = []
        self.foreign_spans: dict[str, Span] = {}
        self.answers: dict[str, Any] = {}  # what is left of each tool's recording
        self.answered_ms: list[float] = []
        self.model_calls: list[Any] = []
        self.model_failures: dict[object, str] = {}  # requests that no retry has made good
        self.background: list[Callable[[float], object]] = []  # each waits up to so many seconds
        self.tasks: list[Any] = []
        self.importing_since: dict[int, float] = {}  # by thread
        self.thread = threading.get_ident()
        self._pauses = 0
        self._counted = 0.0
        self._counting_since = time.perf_counter()

    def set_failure(self, status: Status, reason: str) -> None:
        """Decides the case's status, whatever the app goes on to do with the exception."""
        self.problem = self.problem or (status, reason)

    def charge_refusal(self, reason: str) -> None:
        """The parent hears of it too: an app that falls back for good gets through a retry."""
        channel.send(Refused(reason))
        self.set_failure("fault", reason)

    def seconds(self) -> float:
        """The time that counts as latency, and towards the timeout."""
        with self.lock:
            running_for = 0 if self._pauses else time.perf_counter() - self._counting_since
            return self._counted + running_for

    def restart_clock(self) -> None:
        self._counted, self._counting_since = 0.0, time.perf_counter()

    def pause(self) -> None:
        with self.lock:
            self._counted = self.seconds()
            self._pauses += 1

    def resume(self) -> None:
        with self.lock:
            self._counted = self.seconds()
            self._counting_since = time.perf_counter()
            self._pauses -= 1


current: ContextVar[CaseRun | None] = ContextVar("goldtrace_case", default=None)
running: dict[int, CaseRun] = {}
one_at_a_time = False


def find() -> CaseRun | None:
    """The case that the calling code works for, if that can be known.

    On a thread that serves all cases it can be known only in a worker that runs one at a time.
    The parent then replaces this worker with such workers.
    """
    if not channel.connected():
        return None
    run = current.get()
    if run is not None and not run.over:
        return run
    if one_at_a_time:
        return next(iter(list(running.values())), None)
    if run is None and running:
        run_apart("The app hands work to a thread or task that serves more than one case")
    return None


def run_apart(reason: str) -> None:
    channel.send(RunApart(reason))


def as_recorded(arguments: dict[str, Any]) -> dict[str, Any]:
    """A tool's arguments with the conversation's recorded id in place of the fresh one."""
    run = find()
    renaming = run.request.renaming if run else None
    return renaming.undo(arguments) if renaming else arguments


@contextmanager
def not_counted() -> Iterator[None]:
    if (run := find()) is None:
        yield
        return
    run.pause()
    try:
        yield
    finally:
        run.resume()


def _refuse_for_all(reason: str) -> None:
    """Any running case may have needed what was refused, and so may any later one."""
    suspects = list(running.values())
    for run in suspects:
        run.charge_refusal(reason)
    if not suspects:
        channel.send(Refused(reason))


# Differs while the candidate is being imported, and in its child processes.
refuse_without_case: Callable[[str], None] = _refuse_for_all


def refuse(reason: str) -> None:
    """Makes a refusal count. The caller then raises."""
    if run := find():
        run.charge_refusal(reason)
    elif not ((owner := current.get()) and owner.overran):
        refuse_without_case(reason)
