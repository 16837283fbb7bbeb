"""The cost rule: in dollars, or in tokens where a model has no price."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from goldtrace_replay.gate.evidence import CaseAttempts, is_known, tokens_used
from goldtrace_replay.gate.measures import Measured, Unit, compared, conclude, measure, result_of
from goldtrace_replay.gate.plan import GatePlan, GateRule
from goldtrace_replay.gate.statistics import (
    EPSILON,
    MAX_UNKNOWN_SHARE,
    mean_above_zero,
)
from goldtrace_replay.gate.verdicts import Finding, unchecked
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.run import RuleResult
from goldtrace_schemas.trace import Recording


def is_unpriced(recording: Recording) -> bool:
    return recording.cost_usd is None and tokens_used(recording) > 0


def spent(attempt: Attempt, unit: Unit) -> float | None:
    recording = attempt.recording
    if recording.cost_usd is None:
        unseen = attempt.status == "ok" and not tokens_used(recording)
        if unseen or any(not (call.usage or call.error) for call in recording.llm_calls):
            return None
    return (recording.cost_usd or 0.0) if unit == "usd" else tokens_used(recording)


def _calls_no_model(plan: GatePlan, cases: Sequence[CaseAttempts]) -> bool:
    """A cost of zero is known to be zero: an untraced client leaves it unknown."""
    made = [
        attempt
        for attempts in cases
        for attempt in attempts.candidate.values()
        if is_known(attempt)
    ]
    enough = len(made) >= (1 - MAX_UNKNOWN_SHARE) * len(cases) * plan.repeats - EPSILON
    return enough and all(
        spent(attempt, "usd") == spent(attempt, "tokens") == 0 for attempt in made
    )


def cost_rules(
    plan: GatePlan, rule: GateRule, cases: Sequence[CaseAttempts]
) -> Iterator[RuleResult]:
    if _calls_no_model(plan, cases):
        if rule.written:
            finding = Finding("pass", "The candidate called no model.")
            yield result_of(rule, "cost", "usd", Measured(), finding)
        return
    recordings = [
        attempt.recording
        for attempts in cases
        for attempt in (*attempts.candidate.values(), *attempts.baseline.values())
    ]
    unpriced = any(map(is_unpriced, recordings))
    unit: Unit = "tokens" if unpriced else "usd"
    measured = measure(plan, cases, lambda attempt: spent(attempt, unit))
    pairs = measured.pairs
    ours, theirs = sum(pair[0] for pair in pairs), sum(pair[1] for pair in pairs)
    # Production's traces show no usage when its client is not traced, too.
    if not pairs or (plan.baseline == "recorded" and ours and not theirs):
        if rule.written or any(map(tokens_used, recordings)):
            finding = unchecked(
                "Model usage was not seen for both versions, so cost was not compared: "
                "trace the model's client, or report usage from an HTTP candidate."
            )
            yield result_of(rule, "cost", unit, Measured(), finding)
        return
    ratio = 1 + rule.limit
    shown = ours / len(pairs), theirs / len(pairs)
    subject = (
        "A model has no price, so tokens are compared: a run used" if unpriced else "A run cost"
    )
    excess = [fmean(c - ratio * b for c, b in pairs) for pairs in measured.by_case]
    missed = ours > ratio * theirs * (1 + EPSILON)
    fact = f"{subject} {compared(shown, unit)}"
    finding = conclude(plan, fact, missed, lambda: mean_above_zero(excess))
    yield result_of(rule, "cost", unit, measured, finding, shown)
