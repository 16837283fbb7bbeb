"""The counts that a pass-rate rule is decided on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from goldtrace_replay.gate.evidence import CaseDraws, distinct, mark
from goldtrace_replay.gate.plan import Plan
from goldtrace_replay.gate.statistics import rate_interval
from goldtrace_schemas.draw import Draw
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


@dataclass(slots=True)
class Tally:
    candidate: Counts = field(default_factory=Counts)  # of the main pass, as is the baseline
    baseline: Counts = field(default_factory=Counts)
    observations: Counts = field(default_factory=Counts)  # the candidate's distinct draws
    pairs: Counter[tuple[ScoreStatus, ScoreStatus]] = field(default_factory=Counter)
    differences: list[float] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    broken_draws: int = 0
    regressed: list[str] = field(default_factory=list)  # keep failing where the baseline passed

    def disagreements(self, *, against: bool) -> tuple[int, int]:
        """Pairs that only the candidate failed, and pairs that only the baseline failed."""
        worse = better = 0
        for (ours, theirs), count in self.pairs.items():
            we_failed = ours == "fail" or (ours == "unscored" and against)
            they_failed = theirs == "fail" or (theirs == "unscored" and not against)
            worse += count * (we_failed and not they_failed)
            better += count * (they_failed and not we_failed)
        return worse, better


def main_baseline(plan: Plan, draws: CaseDraws) -> list[Draw | None]:
    """A hand-written case owes no recording, but one that a frozen baseline lacks is unknown."""
    if plan.baseline == "live" or (plan.baseline == "frozen" and not draws.baseline):
        return [draws.baseline.get(index) for index in range(plan.repeats)]
    return list(draws.baseline.values())


def tally(plan: Plan, check: str, cases: Sequence[CaseDraws]) -> Tally:
    counts = Tally()
    for draws in cases:
        main = [draws.candidate.get(index) for index in range(plan.repeats)]
        marks = [mark(draw, check) for draw in main]
        ours = counts.candidate.add_case(marks)
        theirs = counts.baseline.add_case([mark(b, check) for b in main_baseline(plan, draws)])
        if ours is not None and theirs is not None:
            counts.differences.append(ours - theirs)
        counts.observations.add_case(
            marks if len(main) == 1 else [mark(draw, check) for draw in distinct(main, check)]
        )
        for _, our_mark, their_mark in draws.paired_marks(check):
            counts.pairs[our_mark, their_mark] += 1
        if ours == 0 and draws.keeps_failing(check):
            if draws.is_broken(check):
                counts.broken.append(draws.case.id)
                counts.broken_draws += marks.count("fail")
            if draws.baseline_passed(check):
                counts.regressed.append(draws.case.id)
    return counts
