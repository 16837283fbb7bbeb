"""The counts that a pass-rate rule is decided on."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from goldtrace_replay.gate.evidence import CaseAttempts, distinct, mark
from goldtrace_replay.gate.plan import GatePlan
from goldtrace_replay.gate.statistics import EPSILON, rate_interval
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.run import Rate
from goldtrace_schemas.score import ScoreStatus


@dataclass(slots=True)
class Counts:
    passed: int = 0
    failed: int = 0
    unscored: int = 0
    cases: int = 0  # with a score

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.unscored

    @property
    def rate(self) -> float | None:
        scored = self.passed + self.failed
        return self.passed / scored if scored else None

    def add_case(self, marks: list[ScoreStatus]) -> float | None:
        """Gives the case's own pass rate."""
        passed, failed = marks.count("pass"), marks.count("fail")
        self.passed += passed
        self.failed += failed
        self.unscored += marks.count("unscored")
        self.cases += passed + failed > 0
        return passed / (passed + failed) if passed + failed else None

    def failures(self, *, unknowns_fail: bool) -> int:
        return self.failed + (self.unscored if unknowns_fail else 0)

    def bound(self, *, unknowns_fail: bool) -> float:
        """The rate with every unknown counted one way. A check that never applied never failed."""
        return 1 - self.failures(unknowns_fail=unknowns_fail) / self.total if self.total else 1.0

    def shown(self) -> Rate:
        interval = None if self.rate is None else rate_interval(self.rate, self.cases)
        return Rate(
            passed=self.passed, failed=self.failed, unscored=self.unscored, interval=interval
        )


class Tally:
    """One check over some cases. The main pass is counted once; `recount` adds the reruns."""

    def __init__(self, plan: GatePlan, check: str, cases: Sequence[CaseAttempts]) -> None:
        self.plan = plan
        self.check = check
        self.cases = cases
        self.candidate = Counts()
        self.baseline = Counts()
        self._observed = dict.fromkeys(("pass", "fail", "unscored", "skipped"), 0.0)
        self.differences: list[float] = []
        self.never_passed: list[CaseAttempts] = []
        self._main_pairs: list[tuple[ScoreStatus, ScoreStatus]] = []
        self.disagreeing: list[CaseAttempts] = []
        for attempts in cases:
            self._count_main_pass(attempts)
        self.recount()

    def _count_main_pass(self, attempts: CaseAttempts) -> None:
        check = self.check
        main = list(map(attempts.candidate.get, range(self.plan.repeats)))
        our_marks = [mark(attempt, check) for attempt in main]
        their_marks = [mark(attempt, check) for attempt in self._main_baseline(attempts)]
        ours, theirs = self.candidate.add_case(our_marks), self.baseline.add_case(their_marks)
        if ours is not None and theirs is not None:
            self.differences.append(ours - theirs)
        if ours == 0:
            self.never_passed.append(attempts)
        # Dropping the repeats instead would give a case's one rare failure half of its weight.
        weight = sum(1 for _ in distinct(main, check)) / len(main) if len(main) > 1 else 1
        for status in our_marks:
            self._observed[status] += weight
        if attempts.pairs and {*our_marks, *their_marks} != {"pass"}:
            pairs = [(c, b) for _, c, b in attempts.paired_marks(check)]
            self._main_pairs += pairs
            if any(disagree(*pair) for pair in pairs):
                self.disagreeing.append(attempts)

    def _main_baseline(self, attempts: CaseAttempts) -> Iterable[Attempt | None]:
        """A hand-written case owes no recording, but one that a frozen file lacks is unknown."""
        if self.plan.baseline == "live" or (
            self.plan.baseline == "frozen" and not attempts.baseline
        ):
            return map(attempts.baseline.get, range(self.plan.repeats))
        return attempts.baseline.values()

    def recount(self) -> None:
        check, repeats = self.check, self.plan.repeats
        self._pairs = self._main_pairs + [
            (ours, theirs)
            for attempts in self.cases
            if attempts.pairs > repeats
            for index, ours, theirs in attempts.paired_marks(check)
            if index >= repeats
        ]
        failing = [attempts for attempts in self.never_passed if attempts.keeps_failing(check)]
        self.broken = [attempts for attempts in failing if attempts.is_broken(check)]
        passed_before = [attempts for attempts in failing if attempts.baseline_passed(check)]
        self.regressed = [attempts for attempts in passed_before if attempts.is_broken(check)]
        # The others rest on one verdict of a judge, whose mistakes fall on both versions alike.
        if len(passed_before) > 2 * self.differences.count(1):
            self.regressed = passed_before

    def disagreements(self, *, against: bool) -> tuple[int, int]:
        """Pairs that only the candidate failed, and pairs that only the baseline failed."""
        worse = better = 0
        for ours, theirs in self._pairs:
            we_failed = ours == "fail" or (ours == "unscored" and against)
            they_failed = theirs == "fail" or (theirs == "unscored" and not against)
            worse += we_failed and not they_failed
            better += they_failed and not we_failed
        return worse, better

    def observations(self, *, against: bool) -> tuple[int, int]:
        """The candidate's failures and trials, a case counting once per distinct output."""
        seen = self._observed
        failures = seen["fail"] + (seen["unscored"] if against else 0)
        return math.floor(failures + 1e-6), round(seen["pass"] + seen["fail"] + seen["unscored"])

    def would_breach(self, floor: float, cases: Iterable[CaseAttempts]) -> bool:
        """Whether the failures of these cases alone take the rate below the floor."""
        failures = sum(
            mark(attempts.candidate.get(index), self.check) == "fail"
            for attempts in cases
            for index in range(self.plan.repeats)
        )
        return failures > (1 - floor) * self.candidate.total + EPSILON


def disagree(ours: ScoreStatus, theirs: ScoreStatus) -> bool:
    return (ours == "fail") != (theirs == "fail") and "unscored" not in (ours, theirs)
