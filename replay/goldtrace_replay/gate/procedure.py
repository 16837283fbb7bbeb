"""The order of work: a main pass, then only the reruns that could change the verdict."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from goldtrace_replay.gate.critical import CRITICAL_RERUNS, missed_critical
from goldtrace_replay.gate.evidence import FAILURES_TO_BREAK, CaseDraws
from goldtrace_replay.gate.plan import Plan
from goldtrace_replay.gate.rates import floor_of
from goldtrace_replay.gate.rules import Scoreboard
from goldtrace_replay.gate.tally import disagree
from goldtrace_replay.gate.verdicts import worst
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case
from goldtrace_schemas.draw import Arm, Draw
from goldtrace_schemas.run import RuleResult

MAX_RERUN_CASES = 50

# Reruns go in growing batches, or a case that hangs would wait out nine timeouts in a row.
_DISAGREEMENT_BATCHES = (1, 2, 6)
_SINGLE_CONFIRMATIONS = 3
_CONFIRMATION_ROUNDS = 5


class Request(NamedTuple):
    case: Case
    arm: Arm
    number: int  # the draw's index
    rerun: bool = False


# Gives scored draws in any order. It may give fewer than asked: the rest count as unknown.
Sampler = Callable[[Sequence[Request]], Iterable[Draw]]


@dataclass(frozen=True)
class Decision:
    rules: list[RuleResult]
    cases: Sequence[CaseDraws]

    @property
    def draws(self) -> list[Draw]:
        return [
            arm[index]
            for draws in self.cases
            for arm in (draws.candidate, draws.baseline)
            for index in sorted(arm)
        ]


def main_pass(cases: Sequence[Case], repeats: int, arms: Sequence[Arm]) -> list[Request]:
    """The versions take turns at going first, so that neither gains from a warm cache."""
    return [
        Request(case, arm, index)
        for index in range(repeats)
        for position, case in enumerate(cases)
        for arm in (arms if (position + index) % 2 else reversed(arms))
    ]


def decide(plan: Plan, sampler: Sampler, stored_baseline: Iterable[Draw] = ()) -> Decision:
    """`stored_baseline` holds the scored draws of a recorded or frozen baseline.

    The same draws always lead to the same requests, so that a run can be resumed or decided again.
    """
    procedure = _Procedure(plan, sampler, stored_baseline)
    cases = procedure.cases
    procedure.fetch(main_pass(plan.cases, plan.repeats, procedure.arms))
    board = Scoreboard(plan, cases)
    rules = board.results()
    steps = (procedure.rerun_disagreements, procedure.rerun_critical, procedure.confirm_failures)
    for step in steps if plan.settings.statistics else ():
        if worst(rules) == "block":
            break
        before = procedure.requested
        step(board)
        if procedure.requested > before:
            rules = board.results()
    return Decision(rules, cases)


def _some(cases: Iterable[CaseDraws]) -> list[CaseDraws]:
    """A choice that is arbitrary, yet the same every time."""
    return sorted(cases, key=lambda draws: fingerprint(draws.case.id))[:MAX_RERUN_CASES]


class _Procedure:
    def __init__(self, plan: Plan, sampler: Sampler, stored_baseline: Iterable[Draw]) -> None:
        self.plan = plan
        self.sampler = sampler
        self.requested = 0
        self.arms: list[Arm] = ["candidate"]
        if plan.baseline == "live":
            self.arms.append("baseline")
        pairs = plan.repeats if plan.paired else 0
        self.cases = [CaseDraws(case, plan.repeats, pairs) for case in plan.cases]
        self._by_id = {draws.case.id: draws for draws in self.cases}
        for draw in stored_baseline:
            self._by_id[draw.case_id].add(draw)
        for draws in self.cases:
            if draws.baseline:  # it may have been frozen with fewer repeats
                draws.pairs = min(pairs, len(draws.baseline))

    def fetch(self, requests: Sequence[Request]) -> None:
        self.requested += len(requests)
        for draw in self.sampler(requests) if requests else ():
            self._by_id[draw.case_id].add(draw)

    def _rerun(self, wanted: Iterable[tuple[CaseDraws, int]], arms: Sequence[Arm]) -> None:
        requests = []
        for draws, count in wanted:
            indexes = range(draws.asked, draws.asked + count)
            requests += [Request(draws.case, arm, i, rerun=True) for i in indexes for arm in arms]
            draws.asked += count
        self.fetch(requests)

    def rerun_disagreements(self, board: Scoreboard) -> None:
        """Blind to which version failed, so that the paired test stays exact."""
        if self.plan.baseline != "live":
            return
        checks = {rule.name for rule, _ in board.tallies}

        def disagreements(draws: CaseDraws) -> set[int]:
            return {
                index
                for check in checks
                for index, ours, theirs in draws.paired_marks(check)
                if disagree(ours, theirs)
            }

        by_id = {draws.case.id: draws for _, tally in board.tallies for draws in tally.disagreeing}
        pending = _some(by_id.values())
        for batch in _DISAGREEMENT_BATCHES:
            self._rerun(((draws, batch) for draws in pending), self.arms)
            for draws in pending:
                draws.pairs = draws.asked
            pending = [
                draws
                for draws in pending
                if disagreements(draws).issuperset(range(draws.asked - batch, draws.asked))
            ]

    def rerun_critical(self, _: Scoreboard) -> None:
        missed = _some(missed_critical(self.plan, self.cases))
        for draws in missed:
            draws.critical_indexes = range(draws.asked, draws.asked + CRITICAL_RERUNS)
        self._rerun(((draws, CRITICAL_RERUNS) for draws in missed), self.arms)

    def confirm_failures(self, board: Scoreboard) -> None:
        suspects = self._suspects(board)
        for _ in range(_CONFIRMATION_ROUNDS):
            wanted = [(draws, _still_needed(draws, checks)) for draws, checks in suspects]
            self._rerun(wanted, ["candidate"])

    def _suspects(self, board: Scoreboard) -> list[tuple[CaseDraws, set[str]]]:
        """All that could break a floor, and a bounded number of the others that never passed."""
        failing: dict[str, set[str]] = {}
        decisive: set[str] = set()
        for rule, tally in board.tallies:
            never_passed = [d for d in tally.never_passed if d.failure_streak(rule.name)[0]]
            for draws in never_passed:
                failing.setdefault(draws.case.id, set()).add(rule.name)
            floor = floor_of(self.plan, rule, tally, against=False)
            if rule.blocking and floor is not None and tally.would_breach(floor, never_passed):
                decisive.update(draws.case.id for draws in never_passed)
        suspects = [(self._by_id[case_id], checks) for case_id, checks in failing.items()]
        suspects.sort(key=lambda suspect: not any(map(suspect[0].baseline_passed, suspect[1])))
        return [
            (draws, checks)
            for position, (draws, checks) in enumerate(suspects)
            if position < MAX_RERUN_CASES or draws.case.id in decisive
        ]


def _still_needed(draws: CaseDraws, checks: Iterable[str]) -> int:
    """How many reruns to ask for now; none once the case has passed or is known to keep failing."""
    streaks = [draws.failure_streak(c)[0] for c in checks if not draws.keeps_failing(c)]
    streak = min(filter(None, streaks), default=0)
    if not streak:
        return 0
    return 1 if streak < _SINGLE_CONFIRMATIONS else FAILURES_TO_BREAK - streak
