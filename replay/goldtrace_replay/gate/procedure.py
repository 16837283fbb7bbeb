"""The order of work: a main pass, then only the reruns that could change the verdict."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from goldtrace_replay.gate.critical import CRITICAL_RERUNS, missed_critical
from goldtrace_replay.gate.depth import DEPTHS, IN_DOUBT, is_flaky
from goldtrace_replay.gate.evidence import FAILURES_TO_BREAK, CaseAttempts, overall_mark
from goldtrace_replay.gate.plan import GatePlan
from goldtrace_replay.gate.rates import floor_of
from goldtrace_replay.gate.rules import Scoreboard
from goldtrace_replay.gate.units import by_unit, unit_of
from goldtrace_replay.gate.verdicts import worst
from goldtrace_schemas.attempt import Arm, Attempt
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case
from goldtrace_schemas.run import RuleResult

MAX_RERUN_CASES = 50

# Confirmations go in growing batches, or a case that hangs would wait out nine timeouts in a row.
_SINGLE_CONFIRMATIONS = 3
_CONFIRMATION_ROUNDS = 5


class AttemptRequest(NamedTuple):
    case: Case
    arm: Arm
    number: int  # the attempt's index
    rerun: bool = False


# Gives scored attempts in any order. It may give fewer than asked: the rest count as unknown.
Sampler = Callable[[Sequence[AttemptRequest]], Iterable[Attempt]]


@dataclass(frozen=True)
class Decision:
    rules: list[RuleResult]
    cases: Sequence[CaseAttempts]

    @property
    def attempts(self) -> list[Attempt]:
        return [
            arm[index]
            for attempts in self.cases
            for arm in (attempts.candidate, attempts.baseline)
            for index in sorted(arm)
        ]


def main_pass(
    cases: Sequence[Case], repeats: int, arms: Sequence[Arm], start: int = 0
) -> list[AttemptRequest]:
    """The versions take turns at going first, so that neither gains from a warm cache."""
    return [
        AttemptRequest(case, arm, index)
        for index in range(start, repeats)
        for position, case in enumerate(cases)
        for arm in (arms if (position + index) % 2 else reversed(arms))
    ]


def decide(plan: GatePlan, sampler: Sampler, stored_baseline: Iterable[Attempt] = ()) -> Decision:
    """`stored_baseline` holds the scored attempts of a recorded or frozen baseline.

    The same attempts always lead to the same requests, so a run can be resumed or decided again.
    """
    procedure = _Procedure(plan, sampler, stored_baseline)
    cases = procedure.cases
    procedure.fetch(main_pass(plan.cases, plan.repeats, procedure.arms))
    if plan.referee:
        plan.referee(cases)
    board = Scoreboard(plan, cases)
    rules = board.results()
    steps: list[Callable[[Scoreboard], None]] = [
        *(partial(procedure.deepen, depth) for depth in DEPTHS if plan.paired),
        procedure.rerun_critical,
        procedure.confirm_failures,
    ]
    for step in steps if plan.settings.statistics else ():
        if worst(rules) == "block":
            break
        before = procedure.requested
        step(board)
        if procedure.requested > before:
            rules = board.results()
    return Decision(rules, cases)


def _some(cases: Iterable[CaseAttempts]) -> list[CaseAttempts]:
    """A choice that is arbitrary, yet the same every time."""
    return sorted(cases, key=lambda attempts: fingerprint(attempts.case.id))[:MAX_RERUN_CASES]


class _Procedure:
    def __init__(
        self, plan: GatePlan, sampler: Sampler, stored_baseline: Iterable[Attempt]
    ) -> None:
        self.plan = plan
        self.sampler = sampler
        self.requested = 0
        self.arms: list[Arm] = ["candidate"]
        if plan.baseline == "live":
            self.arms.append("baseline")
        is_frozen = plan.baseline == "frozen"
        self.cases = [
            CaseAttempts(case, plan.repeats, plan.repeats, is_frozen) for case in plan.cases
        ]
        self._last_doubts: list[float] = []
        self._unsteady: list[CaseAttempts] | None = None
        self._by_id = {attempts.case.id: attempts for attempts in self.cases}
        for attempt in stored_baseline:
            self._by_id[attempt.case_id].add(attempt)

    def fetch(self, requests: Sequence[AttemptRequest]) -> None:
        self.requested += len(requests)
        for attempt in self.sampler(requests) if requests else ():
            self._by_id[attempt.case_id].add(attempt)

    def _requests(
        self, attempts: CaseAttempts, count: int, arms: Sequence[Arm]
    ) -> list[AttemptRequest]:
        indexes = range(attempts.asked, attempts.asked + count)
        attempts.asked += count
        return [AttemptRequest(attempts.case, arm, i, rerun=True) for i in indexes for arm in arms]

    def deepen(self, depth: int, board: Scoreboard) -> None:
        """Add attempts to the comparison, if its result is in doubt or the baseline is flaky."""
        if depth <= self.plan.repeats:
            return
        doubts = self._doubts(board)
        # A judge's repeats count once, so a doubt that the last attempts did not move will stay.
        is_moving = doubts and doubts != self._last_doubts
        if not (is_moving or (depth == DEPTHS[0] and self._baseline_is_flaky())):
            return
        self._last_doubts = doubts
        requests = []
        for attempts in self._unsteady_cases():
            requests += self._requests(attempts, depth - attempts.asked, self.arms)
        self.fetch(sorted(requests, key=lambda request: request.number))
        for attempts in self._unsteady_cases():
            # Attempts that the budget did not allow must not pass for unscored ones.
            while attempts.depth in attempts.candidate:
                attempts.depth += 1

    def _doubts(self, board: Scoreboard) -> list[float]:
        """List the p-values that more attempts could turn into a block."""
        return [
            rise.p
            for rule, tally in board.tallies
            if rule.blocking and tally.comparison
            for rise in tally.comparison.rises
            if self.plan.rise_alpha < rise.p <= IN_DOUBT
        ]

    def _baseline_is_flaky(self) -> bool:
        if all(len(each.baseline) < 2 for each in self.cases):
            return False
        return is_flaky([each.baseline.values() for each in self.cases], self.plan.checks)

    def _unsteady_cases(self) -> list[CaseAttempts]:
        """Choose the units that either version missed in the main pass.

        The choice is blind to which version missed, or it would bias the comparison.
        """

        def was_missed(attempts: CaseAttempts) -> bool:
            made = (*attempts.candidate.values(), *attempts.baseline.values())
            marks = {overall_mark(attempt, self.plan.checks) for attempt in made}
            return bool(attempts.baseline) and not marks.isdisjoint(("fail", "unscored"))

        if self._unsteady is None:
            units = [unit for unit in by_unit(self.cases) if any(map(was_missed, unit))]
            units.sort(key=lambda unit: fingerprint(unit_of(unit[0].case)))
            self._unsteady = [turn for unit in units[:MAX_RERUN_CASES] for turn in unit]
        return self._unsteady

    def rerun_critical(self, _: Scoreboard) -> None:
        missed = _some(missed_critical(self.plan, self.cases))
        requests = []
        for attempts in missed:
            attempts.critical_indexes = range(attempts.asked, attempts.asked + CRITICAL_RERUNS)
            requests += self._requests(attempts, CRITICAL_RERUNS, self.arms)
        self.fetch(requests)

    def confirm_failures(self, board: Scoreboard) -> None:
        suspects = self._suspects(board)
        for _ in range(_CONFIRMATION_ROUNDS):
            requests = []
            for attempts, checks in suspects:
                # To show that the case broke, a live baseline has to keep passing it.
                passed = any(map(attempts.baseline_passed, checks))
                arms = self.arms if passed else self.arms[:1]
                requests += self._requests(attempts, _still_needed(attempts, checks), arms)
            self.fetch(requests)

    def _suspects(self, board: Scoreboard) -> list[tuple[CaseAttempts, set[str]]]:
        """All that could break a floor, and a bounded number of the others that never passed."""
        failing: dict[str, set[str]] = {}
        decisive: set[str] = set()
        for rule, tally in board.tallies:
            never_passed = [d for d in tally.never_passed if d.failure_streak(rule.name)[0]]
            for attempts in never_passed:
                failing.setdefault(attempts.case.id, set()).add(rule.name)
            floor = floor_of(self.plan, rule, tally, against=False)
            if rule.blocking and floor is not None and tally.would_breach(floor, never_passed):
                decisive.update(attempts.case.id for attempts in never_passed)
        suspects = [(self._by_id[case_id], checks) for case_id, checks in failing.items()]
        suspects.sort(key=lambda suspect: not any(map(suspect[0].baseline_passed, suspect[1])))
        return [
            (attempts, checks)
            for position, (attempts, checks) in enumerate(suspects)
            if position < MAX_RERUN_CASES or attempts.case.id in decisive
        ]


def _still_needed(attempts: CaseAttempts, checks: Iterable[str]) -> int:
    """How many reruns to ask for now; none once the case has passed or is known to keep failing."""
    streaks = [attempts.failure_streak(c)[0] for c in checks if not attempts.keeps_failing(c)]
    streak = min(filter(None, streaks), default=0)
    if not streak:
        return 0
    return 1 if streak < _SINGLE_CONFIRMATIONS else FAILURES_TO_BREAK - streak
