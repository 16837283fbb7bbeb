"""Makes the attempts that the gate asks for: runs each case, notes it in the journal, scores it."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from queue import SimpleQueue
from typing import Any

from goldtrace_evaluators.scorer import Scorer
from goldtrace_replay.candidates.capture_gaps import why_not_replayable
from goldtrace_replay.candidates.executor import Executor
from goldtrace_replay.candidates.fingerprints import visibly_differ
from goldtrace_replay.candidates.info import CandidateInfo
from goldtrace_replay.candidates.outcomes import failure
from goldtrace_replay.gate.evidence import UNKNOWN_STATUSES
from goldtrace_replay.gate.procedure import AttemptRequest
from goldtrace_replay.progress import Progress
from goldtrace_replay.running.budget import Budget
from goldtrace_replay.running.chunks import with_text_expected, with_text_output
from goldtrace_replay.running.conversations import Plays
from goldtrace_replay.running.journal import AttemptKey, Journal
from goldtrace_schemas.attempt import Arm, Attempt, Outcome
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.score import Score
from goldtrace_schemas.trace import Trace

FAULT_RETRIES = 2
# After this many attempts in a row that retrying did not help, the fault is taken to be lasting.
_FUTILE_RETRIES = 3


@dataclass(slots=True)
class _Job:
    request: AttemptRequest
    outcome: Outcome | None = None  # set beforehand when only scoring is left to do
    retries: int = 0
    rides: bool = False  # on a play of its conversation that another job started


@dataclass(slots=True)
class _Batch:
    waiting: deque[_Job]
    judges: ThreadPoolExecutor
    plays: Plays
    done: SimpleQueue[tuple[_Job, Future[Any]]] = field(default_factory=SimpleQueue)
    attempts: list[Attempt] = field(default_factory=list)
    running: int = 0
    riding: int = 0
    in_flight: int = 0  # running or being scored


def score_outcome(scorer: Scorer, request: AttemptRequest, outcome: Outcome) -> Attempt:
    scores: dict[str, Score] = {}
    status, recording = outcome.status, with_text_output(outcome.recording)
    if status == "diverged":
        # A wrong write often leads to a miss, which must not hide it.
        if scores := scorer.score_wrong_writes(request.case, recording):
            status, recording = "ok", recording.model_copy(update={"output": None, "error": None})
    elif status not in UNKNOWN_STATUSES:
        trace = Trace(input=request.case.input, **vars(recording))
        scores = scorer.score(with_text_expected(request.case, trace), trace)
    return Attempt(
        status=status,
        recording=recording,
        case_id=request.case.id,
        arm=request.arm,
        index=request.number,
        rerun=request.rerun,
        scores=scores,
    )


def _key(request: AttemptRequest) -> AttemptKey:
    return request.case.id, request.arm, request.number


class LiveSampler:
    def __init__(
        self,
        executors: Mapping[Arm, Executor],
        scorer: Scorer,
        journal: Journal,
        budget: Budget,
        concurrency: int,
        progress: Progress,
    ) -> None:
        self.executors = executors
        self.scorer = scorer
        self.journal = journal
        self.budget = budget
        self.progress = progress
        self._concurrency = concurrency
        # Work queued in an executor keeps it from idling, but cannot be shared or taken back.
        may_queue = len(executors) == 1 and budget.limit is None
        self._window = max(4 * concurrency, 64) if may_queue else concurrency
        # The arm whose first batch shows the evaluators which values vary by themselves.
        self.learns_from: Arm | None = "baseline" if "baseline" in executors else None
        self._futile = 0
        self._updates_noted = dict.fromkeys(executors, 0)

    def described(self, arm: Arm) -> CandidateInfo:
        """With what the interrupted run had learnt, which its kept outcomes do not show."""
        executor = self.executors[arm]
        return executor.as_opened.after([*self.journal.updates[arm], *executor.updates])

    def __call__(self, requests: Sequence[AttemptRequest]) -> list[Attempt]:
        attempts = self._make(requests)
        arm, self.learns_from = self.learns_from, None
        if arm and (names := self.scorer.learn([each for each in attempts if each.arm == arm])):
            cases = {request.case.id: request.case for request in requests}
            return [self.scorer.score_again(cases[each.case_id], each, names) for each in attempts]
        return attempts

    def _make(self, requests: Sequence[AttemptRequest]) -> list[Attempt]:
        self.progress.expect(len(requests))
        finished = self.journal.finished
        attempts = self._work(_Job(each) for each in requests if _key(each) not in finished)
        if finished and self._journal_is_stale(attempts):
            self.journal.forget()
            self._updates_noted = dict.fromkeys(self.executors, 0)
            if requests[0].rerun:  # the gate has seen the kept runs already
                raise GoldtraceError(
                    "The model or prompt has changed since the interrupted run. Run it afresh."
                )
            self.progress.say("The model or prompt has changed, so the kept runs are made again.")
            self._note_updates()
            for attempt in attempts:
                if attempt.status != "fault":
                    outcome = Outcome(status=attempt.status, recording=attempt.recording)
                    self.journal.add((attempt.case_id, attempt.arm, attempt.index), outcome)
        kept = self.journal.finished
        rest = (each for each in requests if _key(each) in finished)
        return attempts + self._work(_Job(each, kept.get(_key(each))) for each in rest)

    def score(self, outcomes: Sequence[tuple[AttemptRequest, Outcome]]) -> list[Attempt]:
        self.progress.expect(len(outcomes))
        return self._work(_Job(request, outcome) for request, outcome in outcomes)

    def _journal_is_stale(self, fresh: Sequence[Attempt]) -> bool:
        """Catches what the journal's key cannot, such as a model chosen by the environment."""
        return any(
            visibly_differ(
                [kept.recording for key, kept in self.journal.finished.items() if key[1] == arm],
                [attempt.recording for attempt in fresh if attempt.arm == arm],
            )
            for arm in self.executors
        )

    def _work(self, jobs: Iterable[_Job]) -> list[Attempt]:
        jobs = list(jobs)
        for job in jobs:
            runs_the_app = job.outcome is None and self.executors[job.request.arm].runs_the_app
            if runs_the_app and (reason := why_not_replayable(job.request.case)):
                job.outcome = failure("diverged", reason)
        plays = Plays(self.executors, (job.request for job in jobs if job.outcome is None))
        by_play: dict[object, list[_Job]] = {}
        for job in jobs:
            by_play.setdefault(plays.play_of(job.request), []).append(job)
        waiting = deque(chain.from_iterable(by_play.values()))
        batch = _Batch(waiting, ThreadPoolExecutor(self._concurrency, "score"), plays)
        try:
            while True:
                while batch.waiting and self._may_start(batch):
                    self._start(batch, batch.waiting.popleft())
                if not batch.in_flight:
                    self.budget.exhausted |= bool(batch.waiting)
                    return batch.attempts
                self._finish(batch, *batch.done.get())
        finally:
            batch.judges.shutdown(wait=False, cancel_futures=True)
            self._note_updates()
            while not batch.done.empty():  # after Ctrl-C: these are paid for
                job, future = batch.done.get()
                if job.outcome is None and not future.cancelled() and not future.exception():
                    self._settle(job, future.result())

    def _may_start(self, batch: _Batch) -> bool:
        job = batch.waiting[0]
        if batch.plays.is_under_way(job.request):
            return True
        running, in_flight = batch.running - batch.riding, batch.in_flight - batch.riding
        if running >= self._window or in_flight >= 2 * self._window:
            return False
        if job.outcome is None:
            return self.budget.allows_run(batch.in_flight)
        return self.budget.has_money or not self.scorer.judge_calls(job.request.case)

    def _start(self, batch: _Batch, job: _Job) -> None:
        """Runs a job or, once it has an outcome, scores it."""
        future: Future[Any]
        if job.outcome is None:
            batch.running += 1
            job.rides = batch.plays.is_under_way(job.request)
            batch.riding += job.rides
            future = batch.plays.submit(job.request)
        elif self.scorer.instant:
            self._keep(batch, score_outcome(self.scorer, job.request, job.outcome))
            return
        else:
            future = batch.judges.submit(score_outcome, self.scorer, job.request, job.outcome)
        batch.in_flight += 1
        future.add_done_callback(lambda finished: batch.done.put((job, finished)))

    def _finish(self, batch: _Batch, job: _Job, future: Future[Any]) -> None:
        batch.in_flight -= 1
        if job.outcome is not None:
            self._keep(batch, future.result())
            return
        batch.running -= 1
        batch.riding -= job.rides
        while batch.plays.unscored:
            self.budget.charge_run(batch.plays.unscored.popleft())
        self._settle(job, future.result())
        if job.outcome is None:
            batch.waiting.appendleft(job)
        else:
            self._start(batch, job)

    def _keep(self, batch: _Batch, attempt: Attempt) -> None:
        batch.attempts.append(attempt)
        self.budget.charge_scores(attempt)
        self.progress.advance()

    def _note_updates(self) -> None:
        for arm, executor in self.executors.items():
            for update in executor.updates[self._updates_noted[arm] :]:
                self.journal.add_update(arm, update)
                self._updates_noted[arm] += 1

    def _settle(self, job: _Job, outcome: Outcome) -> None:
        """Leaves the job without an outcome if it should run again."""
        self._note_updates()
        was_priced = not self.budget.unpriced
        self.budget.charge_run(outcome.recording)
        if was_priced and self.budget.unpriced and self.budget.limit:
            self.progress.say("A run's price is unknown, so the cost limit cannot count it.")
        if outcome.status != "fault":
            self.journal.add(_key(job.request), outcome)
            self._futile = 0 if job.retries else self._futile
        elif job.retries < FAULT_RETRIES and self._futile < _FUTILE_RETRIES:
            job.retries += 1
            return
        else:
            self._futile += 1
        job.outcome = outcome
