"""Run cases, each on a thread, and report how each ended."""

import contextvars
import os
import sys
import threading
import time
import traceback
from queue import SimpleQueue
from typing import Any

from goldtrace_replay.worker import (
    cases,
    channel,
    failures,
    model_calls,
    network,
    refusals,
    results,
)
from goldtrace_replay.worker.cases import CaseRun
from goldtrace_replay.worker.loading import LoadedWorkflow
from goldtrace_replay.worker.messages import (
    HEARTBEAT_SECONDS,
    IMPORT_LIMIT_SECONDS,
    Alive,
    Finished,
    RunCase,
    Status,
    Turn,
    WorkerPlan,
)
from goldtrace_replay.worker.sdk import Snapshot, with_types
from goldtrace_schemas.errors import GoldtraceError

# How long a case's threads and tasks get to finish after it has returned.
BACKGROUND_GRACE_SECONDS = 0.5
_WATCH_SECONDS = 0.05


class Runner:
    def __init__(self, candidate: LoadedWorkflow, plan: WorkerPlan) -> None:
        self._candidate = candidate
        self._plan = plan
        self._context = contextvars.copy_context()  # as the app's import left it
        self._requests: SimpleQueue[RunCase] = SimpleQueue()
        self._unfinished: set[int] = set()
        self._reporting = threading.Lock()

    def serve(self) -> None:
        """At concurrency 1 every case runs on the main thread, which imported the app."""
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._watch, daemon=True).start()
        self._work()

    def _listen(self) -> None:
        threads = 1
        try:
            while True:
                message = channel.receive()
                if isinstance(message, Turn):
                    model_calls.deliver(message)
                    continue
                self._unfinished.add(message.number)
                self._requests.put(message)
                if len(self._unfinished) > threads:
                    threads += 1
                    # The app's threads inherit this flag, and `threads` reads it.
                    threading.Thread(target=self._work, daemon=False).start()
        finally:
            os._exit(1)

    def _work(self) -> None:
        try:
            while True:
                self._context.copy().run(self._run, self._requests.get())
        finally:  # a fault of ours: better a crash than a case that never ends
            traceback.print_exc()
            os._exit(1)

    def _run(self, request: RunCase) -> None:
        run = cases.running[request.number] = CaseRun(request)
        cases.current.set(run)
        status, output, error = self._attempt(run)
        run.pause()
        if run.seconds() > self._plan.timeout:
            self._time_out(run)
        else:
            self._let_background_finish(run)
            model_calls.end_open_calls(run)
            self._report(run, status, output, error)

    def _attempt(self, run: CaseRun) -> tuple[Status, Any, str | None]:
        candidate = self._candidate
        try:
            candidate.coverage.check_intercepted(run.request.calls)
        except GoldtraceError as error:
            return "fault", None, str(error)
        try:
            given = with_types(run.request.input, run.request.input_types)
            args, kwargs = candidate.parameters.from_input(given)
        except GoldtraceError as error:
            return "error", None, f"The input does not fit: {error}"
        except BaseException as error:  # in a validator of the app's
            return "error", None, failures.describe(error)
        run.restart_clock()
        try:
            result, run.streamed = results.completed(candidate.function(*args, **kwargs))
        except BaseException as error:
            return "error", None, failures.describe(error)
        run.pause()
        snapshot = Snapshot()
        output = snapshot.take(result)
        if snapshot.problem and isinstance(output, str):
            advice = "Return JSON values, a pydantic model or a dataclass."
            return "fault", None, f"The output cannot be checked: {snapshot.problem}. {advice}"
        return "ok", output, None

    def _let_background_finish(self, run: CaseRun) -> None:
        """What a case starts and does not wait for may still call a tool, or be refused."""
        deadline = time.monotonic() + BACKGROUND_GRACE_SECONDS
        if pending := [task for task in run.tasks if not task.done()]:
            from goldtrace_replay.worker import loops

            waiting = loops.wait_for_tasks(pending, BACKGROUND_GRACE_SECONDS)
            loops.run(waiting)
        for wait in run.background:
            wait(max(deadline - time.monotonic(), 0))

    def _watch(self) -> None:
        last_heartbeat = 0.0
        while True:
            time.sleep(_WATCH_SECONDS)
            now = time.monotonic()
            for run in list(cases.running.values()):
                importing_for = now - min(run.importing_since.copy().values(), default=now)
                if run.seconds() > self._plan.timeout or importing_for > IMPORT_LIMIT_SECONDS:
                    self._time_out(run)
            if now - last_heartbeat > HEARTBEAT_SECONDS:
                last_heartbeat = now
                channel.send(Alive())

    def _time_out(self, run: CaseRun) -> None:
        frame = sys._current_frames().get(run.thread)
        stack = [(f.f_code.co_filename, line) for f, line in traceback.walk_stack(frame)]
        where = failures.innermost_project_line(stack[::-1])
        error = f"No answer within the timeout of {self._plan.timeout:g} s{where}."
        run.overran = True
        self._report(run, "timeout", None, error)

    def _report(self, run: CaseRun, status: Status, output: Any, error: str | None) -> None:
        with self._reporting:
            if run.over:
                return
            refusals.collect()
            run.over = True
            del cases.running[run.request.number]
            self._unfinished.discard(run.request.number)
            new_steps = self._candidate.coverage.describe_new_steps()
            new_files = self._candidate.project.newly_opened_files()
        for reason in list(run.model_failures.values()):
            run.set_failure("fault", reason)
        if run.problem:
            status, error = run.problem
        finished = Finished(
            run.request.number,
            status,
            run.overran,
            output,
            error,
            run.seconds() * 1000,
            run.workflow,
            run.version,
            run.answered_ms,
            run.spans,
            list(run.foreign_spans.values()),
            run.reached_out or network.opened_own_socket,
            new_steps,
            new_files,
            streamed=run.streamed,
        )
        channel.send(finished)
