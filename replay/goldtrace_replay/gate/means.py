"""Rules on the mean of an evaluator that gives a number.

A fall can show in two ways, and either blocks. Across the cases, a paired test finds one that is
spread over many. Within the cases, their repeats show a large one that is confined to a few.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean, variance
from typing import NamedTuple

from goldtrace_replay.gate.evidence import CaseAttempts, distinct, mark, value_of
from goldtrace_replay.gate.plan import NO_MEAN, NO_PASS_RATE, GatePlan, GateRule
from goldtrace_replay.gate.statistics import (
    EPSILON,
    MAX_UNKNOWN_SHARE,
    MIN_SCORED_SHARE,
    SUGGESTIVE,
    normal_tail,
    sign_flip_test,
)
from goldtrace_replay.gate.units import unit_of
from goldtrace_replay.gate.verdicts import Finding, unchecked
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.run import LowScore, RuleResult
from goldtrace_schemas.wording import amount, counted, first_few

# Where a rule allows no drop, repeats alone block only a fall of this share of the baseline's mean.
# Without it, a steady metric would block on any change that moved one case a hair's breadth.
_LARGE_FALL = 0.05
_MAX_CASES_NAMED = 20


class _Numbers(NamedTuple):
    """One version's numbers for one case."""

    values: list[float]
    observations: list[float]  # A judge's verdict on identical outputs is in here once.
    unscored: int

    @property
    def mean(self) -> float:
        return fmean(self.values)


class _Row(NamedTuple):
    case: Case
    ours: _Numbers
    theirs: _Numbers


def is_on_numbers(rule: GateRule, cases: Sequence[CaseAttempts]) -> bool:
    return rule.is_mean or (rule.is_rate and _gave_numbers(rule.name, cases))


def _gave_numbers(check: str, cases: Sequence[CaseAttempts]) -> bool:
    made = (attempt for each in cases for attempt in each.candidate.values())
    return any(value_of(attempt, check) is not None for attempt in made)


def mean_rule(
    plan: GatePlan, rule: GateRule, cases: Sequence[CaseAttempts], rate: RuleResult
) -> RuleResult:
    """`rate` is the result on how many attempts gave a number. The worse of the two stands."""
    is_floor = rule.kind == "mean_floor"
    limit = rule.limit if rule.is_mean else 0
    rows, lowest = _read(plan, rule.name, cases)
    scored = [row for row in rows if row.ours.values]
    paired = [row for row in scored if row.theirs.values]
    shown = scored if is_floor or not paired else paired
    if not _gave_numbers(rule.name, cases):
        shown, finding = [], unchecked(NO_MEAN)
    elif rule.is_rate and rule.written and rule.limit:
        finding = unchecked(NO_PASS_RATE)
    elif is_floor:
        finding = _against_floor(plan, limit, rows, lowest)
    else:
        finding = _against_baseline(plan, limit, rows, lowest)
    finding = _with_rate(finding, rate, has_numbers=bool(shown))
    drop = f"mean drop ≤ {_text(limit)}" if limit else "no drop in the mean"
    is_worth_naming = finding.checked and finding.verdict != "pass"
    return RuleResult(
        name=rule.name,
        kind="mean",
        blocking=rule.blocking,
        tag=rule.tag,
        limit=f"mean ≥ {_text(limit)}" if is_floor else drop,
        bound="floor" if is_floor else "drop",
        unit="score",
        candidate=_mean(shown, _ours) if shown else None,
        baseline=_mean(paired, _theirs) if shown and paired else None,
        low=_lowest_cases(shown, limit if is_floor else None) if is_worth_naming else [],
        **finding.for_rule(blocking=rule.blocking)._asdict(),
    )


def _read(plan: GatePlan, check: str, cases: Sequence[CaseAttempts]) -> tuple[list[_Row], float]:
    """Also give what a failed attempt counts as: 0, or the lowest number if that is lower."""
    made = (a for each in cases for a in (*each.candidate.values(), *each.baseline.values()))
    lowest = min(
        (value_of(attempt, check) or 0 for attempt in made if not attempt.rerun), default=0
    )
    lowest = min(lowest, 0)

    def number(attempt: Attempt | None) -> float:
        if (value := value_of(attempt, check)) is not None:
            return value
        return lowest if mark(attempt, check) == "fail" else 1  # A function may also say True.

    def numbers(attempts: Sequence[Attempt | None]) -> _Numbers:
        marks = [mark(attempt, check) for attempt in attempts]
        known = [a for a, status in zip(attempts, marks, strict=True) if status in ("pass", "fail")]
        observations = list(map(number, distinct(known, check)))
        return _Numbers(list(map(number, known)), observations, marks.count("unscored"))

    rows = [
        _Row(
            each.case,
            numbers([each.candidate.get(index) for index in range(plan.repeats)]),
            numbers([attempt for attempt in each.baseline.values() if not attempt.rerun]),
        )
        for each in cases
    ]
    return rows, lowest


def _against_floor(plan: GatePlan, floor: float, rows: Sequence[_Row], lowest: float) -> Finding:
    scored = [row for row in rows if row.ours.values]
    mean = _mean(scored, _ours)
    missed = mean < floor - EPSILON
    fact = (
        f"The mean over {counted(len(scored), 'case')} is {_text(mean)}, "
        f"{'below' if missed else 'meeting'} the floor of {_text(floor)}"
    )
    if missed:
        across = sign_flip_test(_by_unit(scored, lambda row: floor - row.ours.mean))
        within = normal_tail(floor - mean, _standard_error(scored, _error_of_ours))
        return _missed(plan, fact, min(across, within))
    applying = [row for row in rows if row.ours.values or row.ours.unscored]
    if _mean(applying, lambda row: _at_worst(row.ours, lowest)) < floor - EPSILON:
        return _passes_only_if(fact)
    return Finding("pass", f"{fact}.")


def _against_baseline(plan: GatePlan, limit: float, rows: Sequence[_Row], lowest: float) -> Finding:
    paired = [row for row in rows if row.ours.values and row.theirs.values]
    if not paired:
        mean = _mean([row for row in rows if row.ours.values], _ours)
        return unchecked(
            f"The mean is {_text(mean)}, and no baseline has a number to compare it with: "
            "run `goldtrace baseline freeze`, or give the gate a `min_mean`."
        )
    ours, theirs = _mean(paired, _ours), _mean(paired, _theirs)
    fact = (
        f"The mean over {counted(len(paired), 'case')} is {_text(ours)}, "
        f"against {_text(theirs)} for the baseline"
    )
    if plan.baseline == "recorded" and plan.settings.statistics:
        limit = max(limit, plan.settings.recorded_allowance * abs(theirs))
    if (excess := theirs - ours - limit) > EPSILON:
        across = sign_flip_test(_by_unit(paired, lambda row: _fall(row) - limit))
        error = _error_of_fall if plan.paired else _error_of_ours
        within = normal_tail(excess, _standard_error(paired, error))
        is_large = limit > 0 or excess > _LARGE_FALL * abs(theirs)
        finding = _missed(plan, fact, min(across, within) if is_large else across)
        if finding.verdict == "block" or limit > 0:
            return finding if finding.verdict == "block" else _gaps(fact, rows) or finding
        if min(across, within) <= SUGGESTIVE:
            return _gaps(fact, rows) or Finding("warn", f"{fact}; it is probably worse.")
    if gaps := _gaps(fact, rows):
        return gaps
    fallen = [
        r.case.id for r in paired if r.case.critical and max(r.ours.values) < min(r.theirs.values)
    ]
    if fallen:
        critical = counted(len(fallen), "critical case")
        return Finding("warn", f"{fact}; {critical} scored lower every time ({first_few(fallen)}).")
    # A frozen or live baseline shows how many attempts go unscored when nothing is wrong.
    at_worst = _mean(paired, lambda row: _at_worst(row.ours, lowest))
    if not plan.paired and theirs - at_worst > limit + EPSILON:
        return _passes_only_if(fact)
    return Finding("pass", f"{fact}, which chance explains." if excess > EPSILON else f"{fact}.")


def _gaps(fact: str, rows: Sequence[_Row]) -> Finding | None:
    """A case that only one version has a number for is in neither mean, so it could hide a fall."""
    numbered = [row for row in rows if row.ours.values or row.theirs.values]
    lone = [row.case.id for row in numbered if not (row.ours.values and row.theirs.values)]
    if len(lone) <= MAX_UNKNOWN_SHARE * len(numbered) + EPSILON:
        return None
    return Finding(
        "warn",
        f"{fact}, but only one version has a number for {counted(len(lone), 'case')} more "
        f"({first_few(lone)}).",
        checked=len(lone) <= (1 - MIN_SCORED_SHARE) * len(numbered),
    )


def _missed(plan: GatePlan, fact: str, p_value: float) -> Finding:
    if not plan.settings.statistics:
        return Finding("block", f"{fact}.")
    if p_value <= plan.alpha:
        return Finding("block", f"{fact}, and chance does not explain it.")
    return Finding("warn", f"{fact}, but chance could explain it.")


def _passes_only_if(fact: str) -> Finding:
    return Finding("warn", f"{fact}, but not if the unscored attempts went badly.")


def _with_rate(finding: Finding, rate: RuleResult, *, has_numbers: bool) -> Finding:
    def severity(each: Finding | RuleResult) -> tuple[bool, bool, bool]:
        return each.verdict == "block", not each.checked, each.verdict == "warn"

    if rate.verdict == "pass" or (has_numbers and severity(rate) <= severity(finding)):
        return finding
    after = " An attempt passes if it gives a number." if rate.checked else ""
    return Finding(rate.verdict, rate.explanation + after, rate.checked, rate.quotes or ())


def _lowest_cases(rows: Sequence[_Row], floor: float | None) -> list[LowScore]:
    def shortfall(row: _Row) -> float:
        if floor is not None:
            return floor - row.ours.mean
        return _fall(row) if row.theirs.values else 0

    low = sorted((row for row in rows if shortfall(row) > EPSILON), key=shortfall, reverse=True)
    return [
        LowScore(
            case_id=row.case.id,
            candidate=row.ours.mean,
            baseline=row.theirs.mean if row.theirs.values else None,
        )
        for row in low[:_MAX_CASES_NAMED]
    ]


def _ours(row: _Row) -> float:
    return row.ours.mean


def _theirs(row: _Row) -> float:
    return row.theirs.mean


def _fall(row: _Row) -> float:
    return row.theirs.mean - row.ours.mean


def _at_worst(numbers: _Numbers, lowest: float) -> float:
    return fmean([*numbers.values, *[lowest] * numbers.unscored])


def _error_of_ours(row: _Row) -> float:
    """Give the standard error of the case's mean. One observation sets no bound on it."""
    seen = row.ours.observations
    return math.sqrt(variance(seen) / len(seen)) if len(seen) > 1 else math.inf


def _error_of_fall(row: _Row) -> float:
    """Give the standard error of the case's fall, were its attempts dealt out at random."""
    ours, theirs = row.ours.observations, row.theirs.observations
    return math.sqrt(variance(ours + theirs) * (1 / len(ours) + 1 / len(theirs)))


def _standard_error(rows: Sequence[_Row], error: Callable[[_Row], float]) -> float:
    return math.hypot(*_by_unit(rows, error)) / len(rows)


def _mean(rows: Sequence[_Row], read: Callable[[_Row], float]) -> float:
    return fmean(map(read, rows))


def _by_unit(rows: Sequence[_Row], read: Callable[[_Row], float]) -> list[float]:
    """Add up the turns of each conversation, since they move together."""
    totals: dict[str, float] = defaultdict(float)
    for row in rows:
        totals[unit_of(row.case)] += read(row)
    return list(totals.values())


def _text(value: float) -> str:
    return amount(value, "score")
