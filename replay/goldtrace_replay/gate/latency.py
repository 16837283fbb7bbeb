"""The latency rule: on the median, and on the 95th percentile."""

from collections.abc import Callable, Iterator, Sequence
from statistics import median

from goldtrace_replay.gate.evidence import CaseAttempts
from goldtrace_replay.gate.measures import (
    Measured,
    Pair,
    compared,
    conclude,
    measure,
    result_of,
)
from goldtrace_replay.gate.plan import GatePlan, GateRule
from goldtrace_replay.gate.statistics import (
    SUGGESTIVE,
    quantile,
    sign_test,
)
from goldtrace_replay.gate.verdicts import Finding, unchecked
from goldtrace_schemas.run import RuleResult, Slowdown
from goldtrace_schemas.wording import amount, counted, first_few

TAIL_PAIRS = 200  # with fewer, a 95th percentile is mostly noise

_TAIL = 0.95
_NAMED = 10


def latency_rules(
    plan: GatePlan, rule: GateRule, cases: Sequence[CaseAttempts]
) -> Iterator[RuleResult]:
    measured = measure(plan, cases, lambda attempt: attempt.recording.latency_ms)
    if not measured.by_case:
        if rule.written or measured.unknown:
            finding = unchecked("The baseline has no latency to compare with; freeze one.")
            yield result_of(rule, "latency", "ms", measured, finding)
        return
    yield _naming_slowest(plan, rule, measured, _median_latency(plan, rule, measured), median)
    pairs = measured.pairs if plan.paired else [pairs[0] for pairs in measured.by_case]
    if plan.settings.statistics or len(pairs) >= TAIL_PAIRS:
        yield _naming_slowest(plan, rule, measured, _tail_latency(plan, rule, measured, pairs), max)


def _naming_slowest(
    plan: GatePlan,
    rule: GateRule,
    measured: Measured,
    result: RuleResult,
    typical: Callable[[Sequence[float]], float],
) -> RuleResult:
    """Add the cases that slowed most to a rule that was missed."""
    if result.verdict == "pass" or not result.checked:
        return result
    slowed = []
    for case_id, pairs in zip(measured.case_ids, measured.by_case, strict=True):
        ours, theirs = map(typical, zip(*pairs, strict=True))
        if _discounted(plan, rule, ours) > theirs:
            slowed.append(Slowdown(case_id=case_id, candidate_ms=ours, baseline_ms=theirs))
    slowed.sort(key=lambda each: each.baseline_ms - each.candidate_ms)
    if not slowed:
        return result
    named = first_few([f"{each.case_id} ({times(each)})" for each in slowed], 3)
    explanation = f"{result.explanation} Slowed most: {named}."
    return result.model_copy(update={"explanation": explanation, "slowed": slowed[:_NAMED]})


def times(slowdown: Slowdown) -> str:
    return f"{amount(slowdown.candidate_ms, 'ms')} against {amount(slowdown.baseline_ms, 'ms')}"


def _discounted(plan: GatePlan, rule: GateRule, latency: float) -> float:
    """The least that the baseline must take for this latency to be within the limit."""
    return min(latency / (1 + rule.limit), latency - plan.settings.latency_slack_ms)


def _latency_fact(plan: GatePlan, rule: GateRule, subject: str, shown: Pair) -> str:
    fact = f"{subject} took {compared(shown, 'ms')}"
    if (1 + rule.limit) * shown[1] < shown[0] <= shown[1] + plan.settings.latency_slack_ms:
        return f"{fact}, a rise too small to count"
    return fact


def _median_latency(plan: GatePlan, rule: GateRule, measured: Measured) -> RuleResult:
    slower = [
        [_discounted(plan, rule, ours) > theirs for ours, theirs in pairs]
        for pairs in measured.by_case
    ]
    over = yes = sum(map(sum, slower))
    under = no = sum(map(len, slower)) - over
    if not plan.paired:  # a case's attempts share one recording, so the case has one vote
        yes = sum(2 * sum(votes) > len(votes) for votes in slower)
        no = sum(2 * sum(votes) < len(votes) for votes in slower)
    ours, theirs = zip(*measured.pairs, strict=True)
    shown = median(ours), median(theirs)
    fact = _latency_fact(plan, rule, "The median run", shown)
    missed = over > under + measured.unknown
    if missed:
        fact += f" and {over:,} of {over + under:,} runs were slower than allowed"
    finding = conclude(plan, fact, missed, lambda: sign_test(yes, no + measured.unknown))
    if not missed and over + measured.unknown > under:
        finding = Finding("warn", f"{fact}, but the runs that went unmeasured could tip it.")
    return result_of(rule, "latency", "ms", measured, finding, shown)


def _tail_latency(
    plan: GatePlan, rule: GateRule, measured: Measured, pairs: list[Pair]
) -> RuleResult:
    ours, theirs = zip(*pairs, strict=True)
    shown = quantile(ours, _TAIL), quantile(theirs, _TAIL)
    fact = _latency_fact(plan, rule, "The 95th percentile", shown)
    missed = _discounted(plan, rule, shown[0]) > shown[1]
    p = 1.0
    if missed:
        discounted = [_discounted(plan, rule, latency) for latency in ours]
        slow = quantile([*discounted, *theirs], _TAIL)
        both = list(zip(discounted, theirs, strict=True))
        p = sign_test(sum(c > slow >= b for c, b in both), sum(b > slow >= c for c, b in both))
    finding = conclude(plan, fact, missed, lambda: p)
    if finding.verdict == "warn" and len(pairs) < TAIL_PAIRS and p > SUGGESTIVE:
        finding = Finding(
            "pass", f"{fact}, but {counted(len(pairs), 'run')} cannot tell that from chance."
        )
    return result_of(rule, "latency p95", "ms", measured, finding, shown)
