"""Keeps a worker running, and finds the one case to blame when it hangs or dies.

Cases share one worker. A case that times out retires that worker, since its thread cannot be
stopped. Where more than one case could be the cause, each runs again in a worker by itself.
So do all cases of an app whose work a shared worker cannot tell apart, and of an app that
changes files. There a worker is replaced after each attempt that changes its copies.
"""

import itertools
import threading
from collections import deque
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from goldtrace_replay.candidates import outcomes
from goldtrace_replay.candidates.executor import Executor
from goldtrace_replay.candidates.info import CandidateInfo, CandidateUpdate, StepInfo
from goldtrace_replay.candidates.link import Ended, Link
from goldtrace_replay.candidates.pacing import Pacers
from goldtrace_replay.candidates.play import Play
from goldtrace_replay.worker.encoding import encode
from goldtrace_replay.worker.messages import (
    CannotLoad,
    FilesChanged,
    Finished,
    Note,
    Ready,
    Refused,
    RunApart,
    WorkerPlan,
)
from goldtrace_schemas.attempt import Attempt, Outcome
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import Run
from goldtrace_schemas.trace import Trace

MAX_SOLO_WORKERS = 4
MAX_WORKERS_APART = 8

_RERUN_NOTE = "A hang or crash interrupted some cases; each of them ran again by itself."


@dataclass(slots=True)
class _Job:
    number: int
    case: Case
    request: bytes  # empty for a play, which gives one for each turn
    future: Future[Outcome]
    play: Play | None = None


@dataclass(slots=True)
class _Worker:
    link: Link
    solo: bool
    loaded: bool = False
    changed_files: bool = False
    jobs: dict[int, _Job] = field(default_factory=dict)
    timed_out: list[tuple[_Job, Outcome]] = field(default_factory=list)


class Supervisor(Executor):
    runs_the_app = True

    def __init__(self, plan: WorkerPlan, pacers: Pacers, reference: str) -> None:
        super().__init__(CandidateInfo(reference=reference, folder=Path(plan.base_dir)))
        self._plan = plan
        self._pacers = pacers
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._workers: dict[Link, _Worker] = {}
        self._links: set[Link] = set()  # also those of dismissed workers, until they have ended
        self._waiting: deque[_Job] = deque()
        self._waiting_alone: deque[_Job] = deque()
        self._culprits: set[str] = set()
        self._apart = False
        # Hangs and crashes that no case is charged with yet, each with its suspects' numbers.
        self._unexplained: dict[str, set[int]] = {}
        self._told: set[str] = set()
        self._settled: list[tuple[_Job, Outcome]] = []
        self._first_load: Future[None] = Future()
        self._closed = False

    def open(self) -> None:
        with self._lock:
            self._start_worker(solo=False)
        # These validators would be built on first use. Now there is nothing else to do.
        for model in (Outcome, Trace, Attempt, Run):
            model.model_rebuild()
        self._first_load.result()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            workers, links = list(self._workers.values()), list(self._links)
            jobs = [*self._waiting, *self._waiting_alone]
            for worker in workers:
                jobs += self._dismiss(worker)
        for job in jobs:
            outcomes.cancel(job.future)
        for link in links:
            link.join()
        self._pacers.release()

    def submit(self, case: Case) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        number = next(self._numbers)
        try:
            job = _Job(number, case, encode(outcomes.request_for(number, case)), future)
        except RecursionError:
            future.set_result(outcomes.failure("fault", "The case is nested too deeply to run."))
            return future
        return self._queue(job)

    def play(self, play: Play) -> Future[Outcome]:
        return self._queue(_Job(next(self._numbers), play.last, b"", Future(), play))

    def _queue(self, job: _Job) -> Future[Outcome]:
        with self._lock:
            if self._closed:
                outcomes.cancel(job.future)
                return job.future
            alone = self._apart or job.case.id in self._culprits
            (self._waiting_alone if alone else self._waiting).append(job)
            self._dispatch()
        return job.future

    def _dispatch(self) -> None:
        if self._waiting:
            room = self._plan.concurrency - sum(len(each.jobs) for each in self._workers.values())
            for _ in range(min(room, len(self._waiting))):
                self._give(self._shared_worker(), self._waiting.popleft())
        while self._waiting_alone and (worker := self._idle_solo_worker()):
            self._give(worker, self._waiting_alone.popleft())

    def _give(self, worker: _Worker, job: _Job) -> None:
        if job.play:
            job.play.begin()  # a history that another worker held is gone
        self._send(worker, job)

    def _send(self, worker: _Worker, job: _Job) -> None:
        if job.play:
            request = outcomes.request_for(job.number, job.play.turn())
            job.request = encode(request._replace(renaming=job.play.renaming))
        worker.jobs[job.number] = job
        worker.link.send(job.request)

    def _shared_worker(self) -> _Worker:
        for worker in self._workers.values():
            if not worker.solo and not worker.timed_out:
                return worker
        return self._start_worker(solo=False)

    def _idle_solo_worker(self) -> _Worker | None:
        solo = [worker for worker in self._workers.values() if worker.solo]
        for worker in solo:
            if not worker.jobs:
                return worker
        most = min(self._plan.concurrency, MAX_WORKERS_APART) if self._apart else MAX_SOLO_WORKERS
        return self._start_worker(solo=True) if len(solo) < most else None

    def _start_worker(self, solo: bool) -> _Worker:
        plan = replace(self._plan, concurrency=1) if solo else self._plan
        link = Link(plan, self._pacers, self._hear)
        self._links.add(link)
        worker = self._workers[link] = _Worker(link, solo)
        return worker

    def _dismiss(self, worker: _Worker) -> list[_Job]:
        """Ends the worker, and returns the jobs that it leaves unsettled."""
        del self._workers[worker.link]
        worker.link.kill()
        return [job for job, _ in worker.timed_out] + list(worker.jobs.values())

    def _hear(self, link: Link, message: Any) -> None:
        with self._lock:
            if isinstance(message, Ended):
                self._links.discard(link)
            if (worker := self._workers.get(link)) is None:
                return
            self._act_on(worker, message)
            self._dispatch()
            settled, self._settled = self._settled, []
        for job, outcome in settled:  # outside the lock, since a callback may submit
            with suppress(InvalidStateError):
                job.future.set_result(outcome)

    def _act_on(self, worker: _Worker, message: Any) -> None:
        match message:
            case Finished():
                self._finished(worker, message)
            case Ready():
                self._loaded(worker, message)
            case CannotLoad(reason):
                self._cannot_load(worker, reason)
            case Ended():
                self._ended(worker, message)
            case Note(text):
                self._note(text)
            case Refused(reason):
                self._tell_once(reason, CandidateUpdate(refused=[reason]))
            case RunApart(reason):
                self._run_apart(reason, self._dismiss(worker))
            case FilesChanged(path):
                worker.changed_files = True
                # Cases that shared the worker may have seen each other's files, so they run again.
                shared = len(worker.jobs) + len(worker.timed_out) > 1
                reason = f"The workflow changes files, such as {Path(path).name}"
                self._run_apart(reason, self._dismiss(worker) if shared else [])

    def _run_apart(self, reason: str, interrupted: list[_Job]) -> None:
        if not self._apart:
            self._note(f"{reason}, so the cases ran in processes that each took one at a time.")
        self._apart = True
        self._waiting_alone += [*interrupted, *self._waiting]
        self._waiting.clear()

    def _loaded(self, worker: _Worker, ready: Ready) -> None:
        worker.loaded = True
        if not self._first_load.done():
            found = CandidateUpdate(
                version=ready.version,
                steps=_steps(ready.steps),
                files=ready.files,
                notes=ready.notes,
            )
            self.as_opened = self.as_opened.after([found])
            self.as_opened.code = ready.code_fingerprint
            self._first_load.set_result(None)
        elif ready.code_fingerprint != self.as_opened.code:
            self._cannot_load(worker, "The code was edited during the run. Run it again.")

    def _cannot_load(self, worker: _Worker, reason: str) -> None:
        self._settled += [(job, outcomes.failure("fault", reason)) for job in self._dismiss(worker)]
        if not self._first_load.done():
            self._first_load.set_exception(GoldtraceError(reason))

    def _finished(self, worker: _Worker, finished: Finished) -> None:
        job = worker.jobs.pop(finished.number)
        if finished.new_steps or finished.new_files:
            self.updates.append(
                CandidateUpdate(steps=_steps(finished.new_steps), files=finished.new_files)
            )
        if finished.version and finished.version != self.as_opened.version:
            self._tell_once(finished.version, CandidateUpdate(version=finished.version))
        try:
            outcome = outcomes.outcome_of(finished, job.play.playing if job.play else job.case)
        except Exception as error:  # the future must end, whatever the app put in its spans
            outcome = outcomes.failure("fault", f"The replayed trace cannot be read: {error!r}")
        if job.play and not finished.overran and job.play.goes_on(outcome):
            self._send(worker, job)
            return
        (worker.timed_out if finished.overran else self._settled).append((job, outcome))
        if worker.timed_out and not worker.jobs:
            self._blame(self._dismiss(worker), worker.timed_out[0][1])
        elif worker.changed_files:
            self._dismiss(worker)

    def _ended(self, worker: _Worker, ended: Ended) -> None:
        if not worker.loaded:
            what = "never finished" if ended.frozen else ended.how
            self._cannot_load(worker, f"The process that was importing {self._plan.target} {what}.")
        elif ended.frozen:
            self._blame(self._dismiss(worker), outcomes.frozen(self._plan.timeout))
        else:
            crash = outcomes.failure("crash", f"The workflow's process {ended.how}.")
            self._blame(self._dismiss(worker), crash)

    def _blame(self, suspects: list[_Job], outcome: Outcome) -> None:
        if len(suspects) == 1:
            [job] = suspects
            self._culprits.add(job.case.id)
            self._settled.append((job, outcome))
            for crash in [key for key, among in self._unexplained.items() if job.number in among]:
                del self._unexplained[crash]
                self.updates.append(CandidateUpdate(crashes={crash: None}))
            return
        crash = uuid4().hex
        self._unexplained[crash] = {job.number for job in suspects}
        self.updates.append(
            CandidateUpdate(crashes={crash: outcome.recording.error or outcome.status})
        )
        if suspects:
            self._note(_RERUN_NOTE)
            self._waiting_alone += suspects

    def _note(self, text: str) -> None:
        self._tell_once(text, CandidateUpdate(notes=[text]))

    def _tell_once(self, text: str, update: CandidateUpdate) -> None:
        if text not in self._told:
            self._told.add(text)
            self.updates.append(update)


def _steps(described: dict[str, dict[str, Any]]) -> dict[str, StepInfo]:
    return {name: StepInfo(**step) for name, step in described.items()}
