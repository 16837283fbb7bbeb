"""Rules on latency and cost. Failed runs count here too, with the time and money they took."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Literal

from goldtrace_replay.gate.evidence import CaseDraws, is_known
from goldtrace_replay.gate.plan import Plan, Rule
from goldtrace_replay.gate.settings import percent
from goldtrace_replay.gate.statistics import (
    EPSILON,
    MAX_UNKNOWN_SHARE,
    SUGGESTIVE,
    mean_above_zero,
    quantile,
    sign_test,
)
from goldtrace_replay.gate.verdicts import Finding, counted, unchecked
from goldtrace_replay.reports.wording import amount
from goldtrace_schemas.draw import Draw
from goldtrace_schemas.run import RuleResult
from goldtrace_schemas.trace import Recording

TAIL_PAIRS = 200  # with fewer, a 95th percentile is mostly noise

_TAIL = 0.95

Unit = Literal["ms", "usd", "tokens"]
Pair = tuple[float, float]  # the candidate's and the baseline's


@dataclass
class _Measured:
    by_case: list[list[Pair]] = field(default_factory=list)
    unknown: int = 0
    unrecorded: int = 0  # cases whose recording lacks this measure

    @property
    def pairs(self) -> list[Pair]:
        return [pair for pairs in self.by_case for pair in pairs]

    def shortfall(self) -> Finding | None:
        total = self.unknown + sum(map(len, self.by_case))
        if self.unknown <= MAX_UNKNOWN_SHARE * total + EPSILON:
            return None
        return unchecked(
            f"{self.unknown:,} of {counted(total, 'run')} could not be compared with the "
            "baseline, which is too many to decide on."
        )


def _measure(
    plan: Plan, cases: Sequence[CaseDraws], read: Callable[[Draw], float | None]
) -> _Measured:
    def value(draw: Draw | None) -> float | None:
        return read(draw) if draw and is_known(draw) else None

    measured = _Measured()
    recorded = plan.baseline == "recorded"
    for draws in cases:
        if recorded and value(draws.baseline.get(0)) is None:
            measured.unrecorded += 1
            continue
        pairs = []
        for index in range(plan.repeats if recorded else min(plan.repeats, draws.pairs)):
            ours = value(draws.candidate.get(index))
            theirs = value(draws.baseline.get(0 if recorded else index))
            if ours is None or theirs is None:
                measured.unknown += 1
            else:
                pairs.append((ours, theirs))
        if pairs:
            measured.by_case.append(pairs)
    return measured


def _result(
    rule: Rule,
    name: str,
    unit: Unit,
    measured: _Measured,
    finding: Finding,
    shown: Pair | None = None,
) -> RuleResult:
    if finding.verdict != "block":
        finding = measured.shortfall() or finding
    if finding.checked and measured.unrecorded:
        left_out = f"leaving out {counted(measured.unrecorded, 'case')} with none recorded"
        finding = finding._replace(explanation=f"{finding.explanation[:-1]}, {left_out}.")
    return RuleResult(
        name=name,
        kind="latency" if unit == "ms" else "cost",
        # A default rule must not fail the job over a measure that the workflow does not report.
        blocking=rule.blocking and (rule.written or shown is not None),
        tag=rule.tag,
        limit=f"≤ +{percent(rule.limit)}",
        unit=unit,
        candidate=shown[0] if shown else None,
        baseline=shown[1] if shown else None,
        **finding.for_rule(blocking=rule.blocking)._asdict(),
    )


def _conclude(plan: Plan, fact: str, missed: bool, p_value: Callable[[], float]) -> Finding:
    if not missed:
        return Finding("pass", f"{fact}.")
    if not plan.settings.statistics:
        return Finding("block", f"{fact}, which is over the limit.")
    if p_value() <= plan.alpha:
        return Finding("block", f"{fact}, which is over the limit beyond chance.")
    return Finding("warn", f"{fact}, which is over the limit, though chance could explain it.")


def _compared(shown: Pair, unit: Unit) -> str:
    ours, theirs = shown
    change = f" ({ours / theirs - 1:+.0%})" if theirs > 0 else ""
    return f"{amount(ours, unit)} against {amount(theirs, unit)}{change}"


def latency_rules(plan: Plan, rule: Rule, cases: Sequence[CaseDraws]) -> Iterator[RuleResult]:
    measured = _measure(plan, cases, lambda draw: draw.recording.latency_ms)
    if not measured.by_case:
        if rule.written or measured.unknown:
            finding = unchecked("The baseline has no latency to compare with; freeze one.")
            yield _result(rule, "latency", "ms", measured, finding)
        return
    yield _median_latency(plan, rule, measured)
    pairs = measured.pairs if plan.paired else [pairs[0] for pairs in measured.by_case]
    if plan.settings.statistics or len(pairs) >= TAIL_PAIRS:
        yield _tail_latency(plan, rule, measured, pairs)


def _discounted(plan: Plan, rule: Rule, latency: float) -> float:
    """The least that the baseline must take for this latency to be within the limit."""
    return min(latency / (1 + rule.limit), latency - plan.settings.latency_slack_ms)


def _latency_fact(plan: Plan, rule: Rule, subject: str, shown: Pair) -> str:
    fact = f"{subject} took {_compared(shown, 'ms')}"
    if (1 + rule.limit) * shown[1] < shown[0] <= shown[1] + plan.settings.latency_slack_ms:
        return f"{fact}, a rise too small to count"
    return fact


def _median_latency(plan: Plan, rule: Rule, measured: _Measured) -> RuleResult:
    slower = [
        [_discounted(plan, rule, ours) > theirs for ours, theirs in pairs]
        for pairs in measured.by_case
    ]
    over = yes = sum(map(sum, slower))
    under = no = sum(map(len, slower)) - over
    if not plan.paired:  # a case's draws share one recording, so the case has one vote
        yes = sum(2 * sum(votes) > len(votes) for votes in slower)
        no = sum(2 * sum(votes) < len(votes) for votes in slower)
    ours, theirs = zip(*measured.pairs, strict=True)
    shown = median(ours), median(theirs)
    fact = _latency_fact(plan, rule, "The median run", shown)
    missed = over > under + measured.unknown
    if missed:
        fact += f" and {over:,} of {over + under:,} runs were slower than allowed"
    finding = _conclude(plan, fact, missed, lambda: sign_test(yes, no + measured.unknown))
    if not missed and over + measured.unknown > under:
        finding = Finding("warn", f"{fact}, but the runs that went unmeasured could tip it.")
    return _result(rule, "latency", "ms", measured, finding, shown)


def _tail_latency(plan: Plan, rule: Rule, measured: _Measured, pairs: list[Pair]) -> RuleResult:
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
    finding = _conclude(plan, fact, missed, lambda: p)
    if finding.verdict == "warn" and len(pairs) < TAIL_PAIRS and p > SUGGESTIVE:
        finding = Finding("pass", f"{fact}, which chance explains in {len(pairs)} runs.")
    return _result(rule, "latency p95", "ms", measured, finding, shown)


def tokens_used(recording: Recording) -> int:
    return recording.usage.input_tokens + recording.usage.output_tokens


def is_unpriced(recording: Recording) -> bool:
    return recording.cost_usd is None and tokens_used(recording) > 0


def _spent(draw: Draw, unit: Unit) -> float | None:
    recording = draw.recording
    if recording.cost_usd is None and any(
        call.usage is None and call.error is None for call in recording.llm_calls
    ):
        return None
    return (recording.cost_usd or 0.0) if unit == "usd" else tokens_used(recording)


def cost_rules(plan: Plan, rule: Rule, cases: Sequence[CaseDraws]) -> Iterator[RuleResult]:
    unpriced = any(
        is_unpriced(draw.recording)
        for draws in cases
        for draw in (*draws.candidate.values(), *draws.baseline.values())
    )
    unit: Unit = "tokens" if unpriced else "usd"
    measured = _measure(plan, cases, lambda draw: _spent(draw, unit))
    pairs = measured.pairs
    ours, theirs = sum(pair[0] for pair in pairs), sum(pair[1] for pair in pairs)
    if not ours or not theirs:
        # No usage at all is far more often an untraced client than a workflow with no model.
        silent = "either version" if ours == theirs else "the baseline" if ours else "the candidate"
        finding = unchecked(f"No model usage was seen from {silent}, so cost was not compared.")
        if rule.written or ours or theirs:
            yield _result(rule, "cost", unit, measured, finding)
        return
    ratio = 1 + rule.limit
    shown = ours / len(pairs), theirs / len(pairs)
    subject = (
        "A model has no price, so tokens are compared: a run used" if unpriced else "A run cost"
    )
    excess = [fmean(c - ratio * b for c, b in pairs) for pairs in measured.by_case]
    missed = ours > ratio * theirs * (1 + EPSILON)
    fact = f"{subject} {_compared(shown, unit)}"
    finding = _conclude(plan, fact, missed, lambda: mean_above_zero(excess))
    yield _result(rule, "cost", unit, measured, finding, shown)
