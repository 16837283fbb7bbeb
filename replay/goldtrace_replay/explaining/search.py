"""Delta debugging under noise: which edits break which cases.

The steadiest case leads. The edits are narrowed down to a smallest set that breaks it, which is
confirmed with fresh reruns, and so on until undoing the causes mends it. The other cases are then
tried on each cause, and on the whole change without any. Those left lead a search of their own.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations, islice
from typing import Literal

from goldtrace_replay.explaining.experiments import Experiments, OutOfBudgetError, Subset, Trial

Reason = Literal["drift", "passes", "noise", "cannot_run", "not_found", "budget"]

BASELINE: Subset = frozenset()

_CASE_LEVEL = 0.015  # Four failures against four passes meet this.
_CAUSE_LEVEL = 0.0011  # Six against six meet this.
_ODDS = (50, 2_000, 100_000)  # A search that is not confirmed is made again, with more care.
_PATIENCE = 6
_FALSE_STARTS = 3
_DRIFT_RATE = 0.8
_MENDED_RATE = 0.4
_MAX_GROUPS = 15


@dataclass
class Cause:
    edits: Subset  # these break the cases together
    needs: Subset  # the version cannot run without these, so they could not be tested apart
    cases: list[str] = field(default_factory=list)

    @property
    def applied(self) -> Subset:
        return self.edits | self.needs


@dataclass
class Findings:
    causes: list[Cause]
    unexplained: dict[str, Reason]


def find_causes(edits: int, cases: Sequence[str], trial: Trial) -> Findings:
    """Search among so many edits. The `cases` come with the most clearly broken one first."""
    search = _Search(frozenset(range(edits)), cases, Experiments(trial))
    try:
        search.run()
    except OutOfBudgetError:
        search.reasons |= dict.fromkeys(search.open, "budget")
    explained = {case for cause in search.causes for case in cause.cases}
    reasons = {case: search.reasons[case] for case in cases if case not in explained}
    return Findings(search.causes, reasons)


def expected_calls(edits: int, cases: int) -> int:
    """Estimate the calls that one cause takes. Each further cause adds a search."""
    return min(10 * cases, 100 + 3 * cases) + (4 * math.ceil(math.log2(edits)) + 20 if edits else 0)


def narrow(edits: Subset, fails: Callable[[Subset], bool | None]) -> Subset:
    """Drop halves, then quarters and so on, for as long as what remains still fails."""
    size = len(edits)
    while True:
        size, before = math.ceil(min(size, len(edits)) / 2), edits
        ordered = sorted(edits)
        for start in range(0, len(ordered), size):
            rest = edits.difference(ordered[start : start + size])
            if rest and fails(rest):
                edits = rest
        if size == 1 and edits == before:
            # The parts of a renaming only run together, so they have to be dropped together.
            stuck = [edit for edit in ordered if len(edits) > 2 and fails(edits - {edit}) is None]
            groups = [stuck, *islice(combinations(stuck, 2), _MAX_GROUPS)]
            rests = (edits.difference(group) for group in groups if 1 < len(group) < len(edits))
            if not (smaller := next(filter(fails, rests), None)):
                return edits
            edits = smaller


class _Search:
    def __init__(self, edits: Subset, cases: Sequence[str], experiments: Experiments) -> None:
        self.everything = edits
        self.open = list(cases)
        self.experiments = experiments
        self.causes: list[Cause] = []
        self.reasons: dict[str, Reason] = {}
        self._unsolved: list[str] = []  # A cause that another case finds may yet explain these.

    def run(self) -> None:
        while self.open:
            leader = self.open[0]
            if not self._reproduced([leader]):
                self.reasons[leader] = self._why_not_reproduced(leader)
                if len(self.reasons) == _FALSE_STARTS:
                    self._reproduced(self.open)  # All at once is quicker, and the results are kept.
            elif not self._trace(leader):
                self.reasons[leader] = "not_found"
                self._unsolved.append(leader)
            self.open = [case for case in self.open if case != leader]

    def _reproduced(self, cases: Sequence[str]) -> list[str]:
        return self.experiments.worse(self.everything, BASELINE, cases, _CASE_LEVEL, _PATIENCE)

    def _why_not_reproduced(self, case: str) -> Reason:
        now, before = (self.experiments.record(each, case) for each in (self.everything, BASELINE))
        if now.cannot_run or before.cannot_run:
            return "cannot_run"
        if not now.failed:
            return "passes"
        return "drift" if before.rate >= _DRIFT_RATE else "noise"

    def _trace(self, case: str) -> bool:
        """Find every cause of one case, and say whether it has any."""
        worse = self.experiments.worse
        for cause in self.causes:
            if worse(cause.applied, BASELINE, [case], _CASE_LEVEL, _PATIENCE):
                _add(cause, [case])
        has_found = False
        while True:
            suspects = self._without(self.causes, case) if self._of(case) else self.everything
            if not (suspects and worse(suspects, BASELINE, [case], _CASE_LEVEL)):
                break
            if not (found := self._find(suspects, case)):
                break
            known = next((each for each in self.causes if each.edits == found.edits), None)
            if not known:
                self.causes.append(found)
            _add(known or found, [case])
            has_found = True
        self._acquit(case)
        if has_found:
            self._try_on_others(case)
        return bool(self._of(case))

    def _of(self, case: str) -> list[Cause]:
        return [cause for cause in self.causes if case in cause.cases]

    def _without(self, causes: Sequence[Cause], case: str) -> Subset:
        """Give the change with these causes undone, or the baseline if that cannot run."""
        blamed = frozenset().union(*(cause.edits for cause in causes))
        needed = frozenset().union(*(cause.applied for cause in causes))
        for rest in (self.everything - blamed, self.everything - needed):
            self.experiments.fill(rest, [case], 1)
            if not self.experiments.record(rest, case).cannot_run:
                return rest
        return BASELINE

    def _acquit(self, case: str) -> None:
        """Keep only the causes that must be undone to mend the case.

        Each half of a harmless change, such as one from dollars to cents, breaks a case alone.
        """
        own, experiments = self._of(case), self.experiments
        fewer = (some for size in range(1, len(own)) for some in combinations(own, size))
        for undone in islice(fewer, _MAX_GROUPS):
            rest = self._without(undone, case)
            mends = rest and experiments.worse(self.everything, rest, [case], _CASE_LEVEL)
            if mends and experiments.record(rest, case).rate < _MENDED_RATE:
                for cause in own:
                    if cause not in undone:
                        cause.cases.remove(case)
                self.causes = [cause for cause in self.causes if cause.cases]
                return

    def _find(self, suspects: Subset, case: str) -> Cause | None:
        experiments = self.experiments
        for depth, odds in enumerate(_ODDS, 1):
            for subset in (suspects, BASELINE):
                experiments.fill(subset, [case], 4 * depth)
            broken, sound = (experiments.record(each, case) for each in (suspects, BASELINE))
            rates = broken.smoothed_rate, sound.smoothed_rate
            if rates[0] <= rates[1]:
                return None
            fails = partial(experiments.fails, case=case, rates=rates, odds=odds)
            if cause := self._confirmed(narrow(suspects, fails), case):
                return cause
        return None

    def _confirmed(self, applied: Subset, case: str) -> Cause | None:
        """Blame an edit only if fresh reruns fail with it and pass without it."""
        record, fresh = self.experiments.record, self.experiments.afresh()
        needs = frozenset(edit for edit in applied if record(applied - {edit}, case).cannot_run)
        if needs == applied:  # None runs without the others, so they stand or fall as one.
            needs, others = BASELINE, [BASELINE]
        else:
            others = [applied - {edit} for edit in sorted(applied - needs)]
        if all(fresh.worse(applied, other, [case], _CAUSE_LEVEL, _PATIENCE) for other in others):
            return Cause(applied - needs, needs)
        return None

    def _try_on_others(self, leader: str) -> None:
        """A case that still fails once the causes are undone has another, so it stays open."""
        rest = self._without(self.causes, leader)
        others = [case for case in (*self.open, *self._unsolved) if case != leader]
        for cause in self.causes:
            broken = self.experiments.worse_as_a_crowd(cause.applied, rest, others)
            doubtful = [case for case in others if case not in broken]
            broken += self.experiments.worse(cause.applied, rest, doubtful, _CASE_LEVEL)
            _add(cause, broken)
            self.open = [case for case in self.open if case not in broken]


def _add(cause: Cause, cases: Sequence[str]) -> None:
    cause.cases = list(dict.fromkeys([*cause.cases, *cases]))
