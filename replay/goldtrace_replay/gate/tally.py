"""The counts that a pass-rate rule is decided on."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from goldtrace_replay.gate.comparison import compare
from goldtrace_replay.gate.evidence import CaseAttempts, distinct, mark
from goldtrace_replay.gate.plan import GatePlan
from goldtrace_replay.gate.statistics import EPSILON, rate_interval
from goldtrace_replay.gate.units import unit_of
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.run import Rate
from goldtrace_schemas.score import ScoreStatus

_RIGHT = {"pass", "skipped"}


@dataclass(slots=True)
class Counts:
    passed: int = 0
    failed: int = 0
    unscored: int = 0
    cases: int = 0  # with a score; a `Tally` counts the turns of a conversation as one

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.unscored

    @property
    def rate(self) -> float | None:
        scored = self.passed + self.failed
        return self.passed / scored if scored else None

    @property
    def verified_right(self) -> float:
        """The share of attempts that passed, counting an unscored one as not right."""
        return self.bound(unknowns_fail=True)

    def add_case(self, marks: list[ScoreStatus]) -> float | None:
        """Count a case's marks, and give its own pass rate."""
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
        self.never_passed: list[CaseAttempts] = []
        self._missed: set[str] = set()  # the cases in which either version failed or was unscored
        self._flaky = 0
        self._turns = Counter(unit_of(attempts.case) for attempts in cases)
        self._rates: dict[str, list[tuple[float | None, float | None]]] = {}
        for attempts in cases:
            self._count_main_pass(attempts)
        self.differences: list[float] = []  # the candidate's rate less the baseline's, by unit
        self._count_units()
        self.recount()

    @property
    def is_flaky(self) -> bool:
        return self._flaky > len(self.never_passed)

    def _count_main_pass(self, attempts: CaseAttempts) -> None:
        check, unit = self.check, unit_of(attempts.case)
        main = list(map(attempts.candidate.get, range(self.plan.repeats)))
        our_marks = [mark(attempt, check) for attempt in main]
        their_marks = [mark(attempt, check) for attempt in self._main_baseline(attempts)]
        ours, theirs = self.candidate.add_case(our_marks), self.baseline.add_case(their_marks)
        self._rates.setdefault(unit, []).append((ours, theirs))
        if ours == 0:
            self.never_passed.append(attempts)
        self._flaky += ours not in (None, 0, 1)
        # Dropping the repeats instead would give a case's one rare failure half of its weight.
        weight = sum(1 for _ in distinct(main, check)) / len(main) if len(main) > 1 else 1
        for status in our_marks:
            self._observed[status] += weight / self._turns[unit]
        if not _RIGHT.issuperset(our_marks + their_marks):
            self._missed.add(attempts.case.id)

    def _count_units(self) -> None:
        self.candidate.cases = self.baseline.cases = 0
        for rates in self._rates.values():
            moves = []
            has_ours = has_theirs = False
            for ours, theirs in rates:
                has_ours |= ours is not None
                has_theirs |= theirs is not None
                if ours is not None and theirs is not None:
                    moves.append(ours - theirs)
            self.candidate.cases += has_ours
            self.baseline.cases += has_theirs
            if moves:
                self.differences.append(sum(moves) / len(moves))

    def _main_baseline(self, attempts: CaseAttempts) -> Iterable[Attempt | None]:
        """A hand-written case owes no recording, but one that a frozen file lacks is unknown."""
        if self.plan.baseline == "live" or (
            self.plan.baseline == "frozen" and not attempts.baseline
        ):
            return map(attempts.baseline.get, range(self.plan.repeats))
        return attempts.baseline.values()

    def recount(self) -> None:
        check, plan = self.check, self.plan
        self.comparison = None
        if plan.paired and plan.settings.statistics:
            telling = [a for a in self.cases if a.case.id in self._missed or a.depth > plan.repeats]
            self.comparison = compare(check, telling, len(self.cases))
        failing = [attempts for attempts in self.never_passed if attempts.keeps_failing(check)]
        self.broken = [attempts for attempts in failing if attempts.is_broken(check)]
        passed_before = [attempts for attempts in failing if attempts.baseline_passed(check)]
        self.regressed = [attempts for attempts in passed_before if attempts.is_broken(check)]
        # The others rest on one verdict of a judge, whose mistakes fall on both versions alike.
        if len(passed_before) > 2 * self.differences.count(1):
            self.regressed = passed_before

    def observations(self, *, against: bool) -> tuple[int, int]:
        """The candidate's failures and trials, a unit counting once per distinct output."""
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
