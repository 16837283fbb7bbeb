"""Decides whether a subset of the edits breaks a case, although every rerun is noisy."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from goldtrace_replay.gate.statistics import Stratum, permutation_test

Subset = frozenset[int]  # the places of the edits that are applied to the baseline
# Runs each listed case once for each time that it is listed, and says whether it failed as it did
# in the run. None stands for an attempt that shows nothing, as when the subset does not import.
Trial = Callable[[Subset, Sequence[str]], Sequence[bool | None]]

_DEPTHS = (2, 4, 6, 10, 16, 24)
_MIN_GAP = 0.25  # A smaller rise in the failure rate takes too many reruns to trace.
_CROWD = 12
_FALSE_SHARE = 0.05  # At most so many of a crowd's cases are expected to be noise.
_TRIES_TO_RUN = 4  # A version that shows nothing in so many attempts cannot run the case.


class OutOfBudgetError(Exception):
    """A trial raises this when it may make no more calls."""


@dataclass
class Record:
    """How one version has done on one case."""

    failed: int = 0
    passed: int = 0
    unknown: int = 0

    @property
    def known(self) -> int:
        return self.failed + self.passed

    @property
    def rate(self) -> float:
        return self.failed / self.known if self.known else 0.0

    @property
    def smoothed_rate(self) -> float:
        return (self.failed + 0.5) / (self.known + 1)

    @property
    def always_passed(self) -> bool:
        return self.passed > 0 and not self.failed

    @property
    def cannot_run(self) -> bool:
        return self.unknown >= _TRIES_TO_RUN * (self.known + 1)

    def marks(self) -> list[int]:
        return [1] * self.failed + [0] * self.passed


class Experiments:
    """Keeps every result, so that no question is paid for twice."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._records: dict[tuple[Subset, str], Record] = defaultdict(Record)

    def record(self, subset: Subset, case: str) -> Record:
        return self._records[subset, case]

    def afresh(self) -> "Experiments":
        """Start with no results. Those that led to a suspect would be biased against it."""
        return Experiments(self._trial)

    def fill(self, subset: Subset, cases: Sequence[str], depth: int) -> None:
        """Run the cases until each has `depth` results, or shows that it cannot run."""
        while wanted := [
            case
            for case in cases
            if not (record := self.record(subset, case)).cannot_run
            for _ in range(depth - record.known)
        ]:
            for case, failed in zip(wanted, self._trial(subset, wanted), strict=True):
                record = self.record(subset, case)
                record.failed += failed is True
                record.passed += failed is False
                record.unknown += failed is None

    def worse(
        self, applied: Subset, other: Subset, cases: Sequence[str], level: float, patience: int = 4
    ) -> list[str]:
        """Give the cases that fail more often under `applied`, by Fisher's test at `level`.

        A case is given up once the two versions look alike after `patience` attempts each.
        """
        found, open_cases = set(), list(cases)
        for depth in _DEPTHS:
            self.fill(applied, open_cases, depth)
            open_cases = [case for case in open_cases if self.record(applied, case).rate >= 0.5]
            if depth == _DEPTHS[0]:
                continue
            self.fill(other, open_cases, depth)
            undecided = []
            for case in open_cases:
                ours, theirs = self.record(applied, case), self.record(other, case)
                # Every further look is another chance for noise, so the later ones ask for more.
                bound = level if depth <= _DEPTHS[2] else level / 2
                if permutation_test([Stratum(ours.marks(), theirs.marks())]) <= bound:
                    found.add(case)
                elif theirs.known and (depth < patience or ours.rate - theirs.rate >= _MIN_GAP):
                    undecided.append(case)
            open_cases = undecided
        return [case for case in cases if case in found]

    def worse_as_a_crowd(self, applied: Subset, other: Subset, cases: Sequence[str]) -> list[str]:
        """Give the cases that always fail under `applied` and never under `other`, if most do.

        One or two attempts each are then enough. Noise sorts a case so neatly at most once in
        4 ** depth times, so the cases that it did not sort show how many it may have.
        """
        neat = list(cases)
        for depth in (1, 2):
            self.fill(applied, neat, depth)
            neat = [case for case in neat if self.record(applied, case).rate == 1]
            self.fill(other, neat, depth)
            neat = [case for case in neat if self.record(other, case).always_passed]
            by_chance = (len(cases) - len(neat) + 1) / (4**depth - 1)
            if len(neat) >= _CROWD and by_chance <= _FALSE_SHARE * len(neat):
                return neat
        return []

    def fails(
        self, subset: Subset, case: str, rates: tuple[float, float], odds: float
    ) -> bool | None:
        """Say which of a broken and a sound version's failure `rates` the subset has.

        This is Wald's sequential test, which stops at the given odds. None means that the subset
        cannot run the case.
        """
        broken, sound = rates
        record, weight = self.record(subset, case), 0.0
        for depth in _DEPTHS:
            self.fill(subset, [case], depth)
            if record.cannot_run:
                return None
            weight = record.failed * math.log(broken / sound)
            weight += record.passed * math.log((1 - broken) / (1 - sound))
            if abs(weight) >= math.log(odds):
                break
        return weight > 0
