"""Rules on an evaluator's pass rate."""

from collections.abc import Sequence

from goldtrace_replay.gate.evidence import COMPLETED, CaseAttempts, mark
from goldtrace_replay.gate.plan import GatePlan, GateRule
from goldtrace_replay.gate.settings import percent
from goldtrace_replay.gate.statistics import (
    EPSILON,
    MAX_UNKNOWN_SHARE,
    SUGGESTIVE,
    binomial_tail,
    difference_interval,
    sign_test,
)
from goldtrace_replay.gate.tally import Tally
from goldtrace_replay.gate.verdicts import Finding, unchecked
from goldtrace_schemas.run import RuleResult
from goldtrace_schemas.wording import amount, counted, first_few, one_line


def rate_rule(plan: GatePlan, rule: GateRule, counts: Tally) -> RuleResult:
    compared = counts.baseline.total > 0
    return RuleResult(
        name=rule.name,
        kind="rate",
        blocking=rule.blocking,
        tag=rule.tag,
        limit=_limit(plan, rule, counts),
        unit="rate",
        candidate=counts.candidate.rate,
        baseline=counts.baseline.rate,
        candidate_rate=counts.candidate.shown(),
        baseline_rate=counts.baseline.shown() if compared else None,
        difference_interval=difference_interval(counts.differences) if counts.differences else None,
        **_find(plan, rule, counts).for_rule(blocking=rule.blocking)._asdict(),
    )


def floor_of(plan: GatePlan, rule: GateRule, counts: Tally, *, against: bool) -> float | None:
    """None for a rule that is decided by the paired test alone."""
    if rule.kind == "floor":
        return rule.limit
    if plan.baseline != "recorded" or not plan.settings.statistics:
        return None
    allowance = max(rule.limit, plan.settings.recorded_allowance)
    return max(0.0, counts.baseline.bound(unknowns_fail=not against) - allowance)


def _limit(plan: GatePlan, rule: GateRule, counts: Tally) -> str:
    if rule.kind == "floor":
        return f"≥ {percent(rule.limit)}"
    drop = f"drop ≤ {percent(rule.limit)}" if rule.limit else "no drop"
    floor = floor_of(plan, rule, counts, against=True)
    return drop if floor is None else f"{drop}: ≥ {amount(floor, 'rate')}"


def _find(plan: GatePlan, rule: GateRule, counts: Tally) -> Finding:
    """BLOCK must survive counting unknowns in the candidate's favour, and PASS against it."""
    if not counts.candidate.total:
        return unchecked("It applies to none of these cases, so nothing was checked.")
    if rule.kind == "drop" and plan.baseline == "recorded" and not counts.baseline.total:
        return unchecked("No recorded output was scored by it, so there is nothing to compare.")
    at_best = _weigh(plan, rule, counts, against=False)
    if at_best.verdict == "block":
        return at_best
    sides = {"candidate": counts.candidate}
    if rule.kind == "drop":
        sides["baseline"] = counts.baseline
    for arm, side in sides.items():
        if side.unscored > MAX_UNKNOWN_SHARE * side.total + EPSILON:
            return unchecked(
                f"{side.unscored:,} of the {arm}'s {counted(side.total, 'run')} could not be "
                f"scored, which is too many to decide on: {_why_unknown(counts, arm)}"
            )
    at_worst = _weigh(plan, rule, counts, against=True)
    if at_best.verdict == "pass" and at_worst.verdict != "pass":
        arm = "candidate" if counts.candidate.unscored else "baseline"
        return Finding(
            "warn",
            "It passes only if the runs that could not be scored went the candidate's way: "
            + _why_unknown(counts, arm),
        )
    return at_best


def _why_unknown(counts: Tally, arm: str) -> str:
    check = counts.check
    for attempts in counts.cases:
        for attempt in (attempts.candidate if arm == "candidate" else attempts.baseline).values():
            if mark(attempt, check) == "unscored":
                score = attempt.scores.get(check)
                reason = (score.reason if score else attempt.recording.error) or attempt.status
                return one_line(reason, 300).rstrip(".") + "."
    return "they were never made."


def _weigh(plan: GatePlan, rule: GateRule, counts: Tally, *, against: bool) -> Finding:
    rate = counts.candidate.bound(unknowns_fail=against)
    floor = floor_of(plan, rule, counts, against=against)
    if floor is None:
        missed = counts.baseline.bound(unknowns_fail=not against) - rate > rule.limit + EPSILON
    else:
        missed = rate < floor - EPSILON
    fact = _fact(rule, counts, floor, missed)
    if not plan.settings.statistics:
        return Finding("block" if missed else "pass", f"{fact}.")
    worse, better = counts.disagreements(against=against)
    p = sign_test(worse, better)
    pairs = f"only the candidate failed in {counted(worse, 'pair')}, only the baseline in {better}"
    if missed and p <= plan.alpha:
        return Finding("block", f"{fact}, and chance does not explain it: {pairs}.")
    if missed and floor is not None and (why := _below_floor(plan, counts, floor, against)):
        return Finding("block", f"{fact}, and {why}.")
    if counts.regressed:
        return Finding(
            "warn",
            f"{fact}; {counted(len(counts.regressed), 'case')} that the baseline passed failed "
            f"every time ({_ids(counts.regressed)}).",
        )
    if p <= SUGGESTIVE:
        return Finding("warn", f"{fact}; the candidate is probably worse, as {pairs}.")
    if missed and (floor is not None or rule.limit > 0):
        return Finding("warn", f"{fact}, but chance could explain it.")
    return Finding("pass", f"{fact}, which chance explains." if missed else f"{fact}.")


def _below_floor(plan: GatePlan, counts: Tally, floor: float, against: bool) -> str | None:
    """Why the candidate is surely below the floor, if it is."""
    if counts.would_breach(floor, counts.broken):
        broken = counted(len(counts.broken), "case")
        return f"{broken} failed ten times out of ten ({_ids(counts.broken)})"
    if binomial_tail(*counts.observations(against=against), 1 - floor) <= plan.alpha:
        return "chance does not explain it"
    return None


def _ids(cases: Sequence[CaseAttempts]) -> str:
    return first_few([attempts.case.id for attempts in cases])


def _fact(rule: GateRule, counts: Tally, floor: float | None, missed: bool) -> str:
    ours, theirs = amount(counts.candidate.rate, "rate"), amount(counts.baseline.rate, "rate")
    if floor is None:
        return f"{ours} passed, against {theirs} for the baseline"
    verb = "of runs ended without an error" if rule.name == COMPLETED else "passed"
    fact = f"{ours} {verb}, {'below' if missed else 'meeting'} the floor of {amount(floor, 'rate')}"
    return fact if rule.kind == "floor" else f"{fact} that the recorded {theirs} sets"
