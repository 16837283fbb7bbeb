"""Runs cases on subsets of the edits, as a replay would: same sandbox, tools, scorer and budget."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack

from goldtrace_replay.candidates.opening import open_executor
from goldtrace_replay.explaining.edits import Change
from goldtrace_replay.explaining.experiments import OutOfBudgetError, Subset
from goldtrace_replay.explaining.symptoms import Symptom
from goldtrace_replay.gate.evidence import CaseAttempts
from goldtrace_replay.gate.plan import GatePlan
from goldtrace_replay.gate.procedure import AttemptRequest
from goldtrace_replay.running.context import RunContext
from goldtrace_replay.running.journal import Journal
from goldtrace_replay.running.sampler import LiveSampler
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.errors import GoldtraceError

# The search goes back and forth between a few versions, and each start of a worker takes seconds.
_MOST_OPEN = 3


class Bench:
    """`trial` is the search's `Trial`. Close the bench to end its workers."""

    def __init__(
        self,
        context: RunContext,
        change: Change,
        plan: GatePlan,
        symptoms: Mapping[str, Symptom],
        baseline: Sequence[Attempt],
    ) -> None:
        """The plan has all the run's cases, since one's recording may answer another's read."""
        self.calls = 0
        self.problems: dict[Subset, str] = {}  # why each of these versions did not load
        self.obstacles: dict[str, str] = {}  # by case, the first reason why it showed nothing
        self._context, self._change, self._symptoms = context, change, symptoms
        self._plan, self._cases = plan, {case.id: case for case in plan.cases}
        self._baseline = baseline
        self._has_studied = False
        self._journal = Journal("explain", context.run_id, resume=False)
        self._open: dict[Subset, tuple[ExitStack, LiveSampler]] = {}

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1][0].close()
        self._journal.close()
        self._journal.remove()

    def loads(self, subset: Subset) -> bool:
        return self._sampler(subset) is not None

    def trial(self, subset: Subset, case_ids: Sequence[str]) -> list[bool | None]:
        if not (sampler := self._sampler(subset)):
            return [None] * len(case_ids)
        # Turns of one conversation that have the same number share a play.
        numbers = {case_id: itertools.count() for case_id in case_ids}
        keys = [(case_id, next(numbers[case_id])) for case_id in case_ids]
        requests = [AttemptRequest(self._cases[case], "candidate", number) for case, number in keys]
        made = {(attempt.case_id, attempt.index): attempt for attempt in sampler(requests)}
        self.calls += len(made)
        if self._plan.referee:
            self._plan.referee(self._beside_baseline(made.values()))
        if len(made) < len(requests) or self._context.budget.exhausted:
            raise OutOfBudgetError
        return [self._result(subset, made[key]) for key in keys]

    def _beside_baseline(self, attempts: Collection[Attempt]) -> list[CaseAttempts]:
        """A pairwise judge compares every version with the outputs that the run's baseline gave."""
        ids = {attempt.case_id for attempt in attempts}
        cases = {each: CaseAttempts(self._cases[each], 0, 0, is_frozen=True) for each in ids}
        for attempt in (*attempts, *self._baseline):
            if attempt.case_id in cases:
                cases[attempt.case_id].add(attempt)
        return list(cases.values())

    def _result(self, subset: Subset, attempt: Attempt) -> bool | None:
        failed = self._symptoms[attempt.case_id].shown_by(attempt)
        if failed is None and len(subset) in (0, len(self._change.edits)):
            reasons = (s.reason for s in attempt.scores.values() if s.status == "unscored")
            reason = attempt.recording.error or next(reasons, None) or attempt.status
            self.obstacles.setdefault(attempt.case_id, reason)
        return failed

    def _sampler(self, subset: Subset) -> LiveSampler | None:
        if subset in self._open:
            self._open[subset] = self._open.pop(subset)
        elif subset not in self.problems:
            if len(self._open) == _MOST_OPEN:
                self._open.pop(next(iter(self._open)))[0].close()
            try:
                with ExitStack() as stack:
                    sampler = self._start(subset, stack)
                    self._open[subset] = stack.pop_all(), sampler
            except GoldtraceError as error:
                self.problems[subset] = str(error)
        return self._open[subset][1] if subset in self._open else None

    def _start(self, subset: Subset, stack: ExitStack) -> LiveSampler:
        context, suite, scorer = self._context, self._context.suite, self._context.scorer
        version = stack.enter_context(self._change.version(subset))
        executor = stack.enter_context(
            open_executor(
                version.spec,
                suite,
                suite.base_dir,
                list(self._cases.values()),
                ladder=context.ladder,
                within=version.checkout,
            )
        )
        if not self._has_studied:
            self._has_studied = True
            context.study([executor])
            # As in a replay, one recorded output shows nothing of what varies.
            scorer.learn(self._baseline if self._plan.paired else [])
        return LiveSampler(
            {"candidate": executor},
            scorer,
            self._journal,
            context.budget,
            suite.concurrency,
            context.progress,
        )
