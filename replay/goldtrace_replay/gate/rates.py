"""Rules on an evaluator's pass rate."""

from collections.abc import Sequence

from goldtrace_replay.gate.comparison import Comparison, Rise
from goldtrace_replay.gate.evidence import COMPLETED, CaseAttempts, mark
from goldtrace_replay.gate.plan import QUALITY_FLOOR, GatePlan, GateRule
from goldtrace_replay.gate.settings import percent
from goldtrace_replay.gate.statistics import (
    EPSILON,
    MAX_UNKNOWN_SHARE,
    MIN_SCORED_SHARE,
    SUGGESTIVE,
    binomial_tail,
    difference_interval,
)
from goldtrace_replay.gate.tally import Counts, Tally
from goldtrace_replay.gate.verdicts import Finding, unchecked
from goldtrace_schemas.run import RuleResult
from goldtrace_schemas.wording import amount, counted, first_few, one_line

MIN_BASELINE_RATE = 0.25


def rate_rule(plan: GatePlan, rule: GateRule, counts: Tally) -> RuleResult:
    compared = counts.baseline.total > 0
    return RuleResult(
        name=rule.name,
        kind="rate",
        blocking=rule.blocking,
        tag=rule.tag,
        limit=_limit(plan, rule, counts),
        bound="floor" if rule.kind == "floor" else "drop",
        unit="rate",
        candidate=counts.candidate.rate,
        baseline=counts.baseline.rate,
        candidate_rate=counts.candidate.shown(),
        baseline_rate=counts.baseline.shown() if compared else None,
        difference_interval=difference_interval(counts.differences) if counts.differences else None,
        **_find(plan, rule, counts).for_rule(blocking=rule.blocking)._asdict(),
    )


def floor_of(plan: GatePlan, rule: GateRule, counts: Tally, *, against: bool) -> float | None:
    """Give the rate that the rule demands, or None if only the baseline's attempts decide it."""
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
    if not counts.candidate.total:
        return unchecked("It applies to none of these cases, so nothing was checked.")
    if rule.kind == "drop" and plan.baseline == "recorded" and not counts.baseline.total:
        return unchecked("No recorded output was scored by it, so there is nothing to compare.")
    at_best = _weigh(plan, rule, counts, against=False)
    if at_best.verdict == "block":
        return at_best
    if comparison := counts.comparison:
        finding = _against_baseline(plan, rule, counts, comparison)
        if finding.verdict == "block" or _has_same_handicap(counts):
            return finding
    return _with_unknowns_bounded(plan, rule, counts, at_best)


def _has_same_handicap(counts: Tally) -> bool:
    """Whether the baseline shows how many attempts go unscored when nothing is wrong."""
    lacking = sum(not attempts.baseline for attempts in counts.cases)
    is_current = lacking <= MAX_UNKNOWN_SHARE * len(counts.cases) + EPSILON
    return is_current and _is_half_scored(counts.baseline)


def _is_half_scored(side: Counts) -> bool:
    return side.total - side.unscored >= MIN_SCORED_SHARE * side.total


def _against_baseline(plan: GatePlan, rule: GateRule, counts: Tally, seen: Comparison) -> Finding:
    """Decide a rule beside a frozen or live baseline, which leaves attempts unscored too."""
    ours, theirs = counts.candidate, counts.baseline
    floor = rule.limit if rule.kind == "floor" else None
    missed = _is_missed(rule, ours.rate, theirs.rate)
    fact = _fact(rule, counts, floor, missed)
    if why := _why_worse(plan, rule, counts, seen):
        return Finding("block", f"{fact}; {why}.")
    if not _is_half_scored(ours):
        return _too_many_unknown(counts, "candidate")
    is_unexplained = seen.unscored.p <= SUGGESTIVE or seen.failed.p > SUGGESTIVE
    if seen.not_right.p <= plan.alpha and is_unexplained and ours.unscored:
        finding = unchecked(f"{_verified_fall(counts)}, because fewer could be scored")
        return _quoting_unknown(finding, counts, "candidate")
    if floor is None and protects_nothing(theirs) and ours.verified_right < QUALITY_FLOOR:
        return unchecked(
            f"The baseline is right in only {amount(theirs.rate, 'rate')} of its scored attempts, "
            "so matching it protects nothing: improve the workflow or the check, then freeze again."
        )
    if counts.regressed:
        return Finding("warn", f"{fact}; {_regressed(counts.regressed)}.")
    for subject, rise in _scored_rises(seen).items():
        if rise.p <= SUGGESTIVE:
            return Finding("warn", f"{fact}; it is probably worse, as {_rose(subject, rise)}.")
    if seen.not_right.p <= SUGGESTIVE:
        return Finding("warn", f"{fact}; it is probably worse. {_verified_fall(counts)}.")
    if missed and (floor is not None or rule.limit > 0):
        return Finding("warn", f"{fact}, but chance could explain it.")
    if floor is not None and rule.written and ours.verified_right < floor - EPSILON:
        return _passes_only_if(counts)
    return Finding("pass", f"{fact}, which chance explains." if missed else f"{fact}.")


def protects_nothing(baseline: Counts) -> bool:
    return baseline.rate is not None and baseline.rate < MIN_BASELINE_RATE


def _is_missed(rule: GateRule, ours: float | None, theirs: float | None) -> bool:
    if ours is None:
        return False
    if rule.kind == "floor":
        return ours < rule.limit - EPSILON
    return (1.0 if theirs is None else theirs) - ours > rule.limit + EPSILON


def _why_worse(plan: GatePlan, rule: GateRule, counts: Tally, seen: Comparison) -> str | None:
    """Say why the comparison blocks, if it does."""
    ours, theirs = counts.candidate, counts.baseline
    no_drop = rule.kind == "drop" and not rule.limit
    missed = no_drop or _is_missed(rule, ours.rate, theirs.rate)
    # A margin that the suite spells out tolerates any failures within it. A default does not.
    if missed or not rule.written:
        if seen.broken_p <= plan.alpha:
            return _regressed(seen.broken)
        for kind, rise in sorted(seen.kinds.items(), key=lambda item: item[1].p):
            if rise.p <= plan.rise_alpha:
                return f"beyond chance, {_rose(f'`{kind}` failures', rise)}"
    # Failures that only take the place of unscored attempts leave the candidate no worse.
    if missed and seen.failed.p <= plan.rise_alpha and seen.not_right.p < 0.5:
        return f"beyond chance, {_rose('failures', seen.failed)}"
    missed = missed or _is_missed(rule, ours.verified_right, theirs.verified_right)
    if missed and seen.not_right.p <= plan.rise_alpha and seen.failed.p <= SUGGESTIVE:
        return f"beyond chance, fewer were verified right, and {_rose('failures', seen.failed)}"
    return None


def _scored_rises(seen: Comparison) -> dict[str, Rise]:
    return {"failures": seen.failed} | {f"`{k}` failures": rise for k, rise in seen.kinds.items()}


def _rose(subject: str, rise: Rise) -> str:
    before, after = ("{:,} of {:,}".format(*side) for side in (rise.baseline, rise.candidate))
    where = f", most in {first_few(rise.cases, 3)}" if rise.cases else ""
    return f"{subject} rose from {before} to {after} attempts at the cases affected{where}"


def _verified_fall(counts: Tally) -> str:
    ours, theirs = (amount(s.verified_right, "rate") for s in (counts.candidate, counts.baseline))
    return f"{ours} of attempts were verified right, against {theirs} for the baseline"


def _regressed(cases: Sequence[CaseAttempts]) -> str:
    return (
        f"{counted(len(cases), 'case')} that the baseline passed failed every time ({_ids(cases)})"
    )


def _with_unknowns_bounded(
    plan: GatePlan, rule: GateRule, counts: Tally, at_best: Finding
) -> Finding:
    """With nothing to say how many unknowns are normal, a PASS must survive all going wrong."""
    sides = {"candidate": counts.candidate}
    if rule.kind == "drop":
        sides["baseline"] = counts.baseline
    for arm, side in sides.items():
        if side.unscored > MAX_UNKNOWN_SHARE * side.total + EPSILON:
            return _too_many_unknown(counts, arm)
    if at_best.verdict == "pass" and _weigh(plan, rule, counts, against=True).verdict != "pass":
        return _passes_only_if(counts)
    return at_best


def _too_many_unknown(counts: Tally, arm: str) -> Finding:
    side = counts.candidate if arm == "candidate" else counts.baseline
    plan = counts.plan
    would_do = not plan.paired and plan.settings.statistics and _is_half_scored(side)
    finding = unchecked(
        f"{side.unscored:,} of the {arm}'s {counted(side.total, 'attempt')} could not be scored, "
        f"which is too many to decide on{' without a frozen baseline' if would_do else ''}"
    )
    return _quoting_unknown(finding, counts, arm)


def _passes_only_if(counts: Tally) -> Finding:
    finding = Finding(
        "warn", "It passes only if the attempts that could not be scored went the candidate's way"
    )
    arm = "candidate" if counts.candidate.unscored else "baseline"
    return _quoting_unknown(finding, counts, arm)


def _quoting_unknown(finding: Finding, counts: Tally, arm: str) -> Finding:
    check = counts.check
    for attempts in counts.cases:
        for attempt in (attempts.candidate if arm == "candidate" else attempts.baseline).values():
            if mark(attempt, check) == "unscored":
                score = attempt.scores.get(check)
                reason = (score.reason if score else attempt.recording.error) or attempt.status
                return finding.quoting(attempt.case_id, one_line(reason, 300))
    return finding._replace(explanation=f"{finding.explanation}: they were never made.")


def _weigh(plan: GatePlan, rule: GateRule, counts: Tally, *, against: bool) -> Finding:
    """Hold the rate against its limit, with every unknown for or against the candidate."""
    rate = counts.candidate.bound(unknowns_fail=against)
    floor = floor_of(plan, rule, counts, against=against)
    if floor is None:
        missed = counts.baseline.bound(unknowns_fail=not against) - rate > rule.limit + EPSILON
    else:
        missed = rate < floor - EPSILON
    fact = _fact(rule, counts, floor, missed)
    if not plan.settings.statistics:
        return Finding("block" if missed else "pass", f"{fact}.")
    if missed and floor is not None and (why := _below_floor(plan, counts, floor, against)):
        return Finding("block", f"{fact}, and {why}.{_freeze_hint(plan, rule, counts)}")
    if counts.regressed:
        return Finding("warn", f"{fact}; {_regressed(counts.regressed)}.")
    if missed and (floor is not None or rule.limit > 0):
        return Finding("warn", f"{fact}, but chance could explain it.")
    return Finding("pass", f"{fact}, which chance explains." if missed else f"{fact}.")


def _freeze_hint(plan: GatePlan, rule: GateRule, counts: Tally) -> str:
    """A workflow that often passes and fails the same case may never have met a default floor."""
    if rule.written or plan.paired or not counts.is_flaky:
        return ""
    return " If it was this unsteady before, run `goldtrace baseline freeze` on that version."


def _below_floor(plan: GatePlan, counts: Tally, floor: float, against: bool) -> str | None:
    """Say why the candidate is surely below the floor, if it is."""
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
        fact = f"{ours} passed, against {theirs} for the baseline"
        if rule.waived_floor is None:
            return fact
        return f"{fact}, itself below the default floor of {percent(rule.waived_floor)}"
    verb = "of attempts ended without an error" if rule.name == COMPLETED else "passed"
    if rule.writes is not None:
        verb = f"passed where {'a write' if rule.writes else 'no write'} was approved"
    fact = f"{ours} {verb}, {'below' if missed else 'meeting'} the floor of {amount(floor, 'rate')}"
    return fact if rule.kind == "floor" else f"{fact} that the recorded {theirs} sets"
