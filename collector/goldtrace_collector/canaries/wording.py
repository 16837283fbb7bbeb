"""A canary's figures in words, for pages and commands. The plain install has no numpy for this."""

from collections.abc import Callable
from datetime import datetime

from goldtrace_schemas.canary import ArmFigures, CanaryStatus, Evidence
from goldtrace_schemas.wording import amount

METRIC_NAMES = {
    "errors": "errors",
    "negative_feedback": "negative feedback",
    "failed_checks": "failed checks",
    "median_latency": "median latency",
    "p95_latency": "p95 latency",
    "cost": "cost",
}


def figure(evidence: Evidence, arm: ArmFigures, metric: str) -> str:
    """Word one arm's figure. What nobody measured is never given as a zero."""
    if not arm.observations:
        return "–"
    if metric.endswith("latency"):
        return amount(getattr(arm, f"{metric}_ms"), "ms")
    if metric == "cost":
        if arm.mean_cost is None:
            return "unknown"
        unknown = f" ({arm.unknown_cost:,} unknown)" if arm.unknown_cost else ""
        # A zero may only mean that the app's model calls are not traced.
        known = amount(arm.mean_cost, evidence.cost_unit) if arm.mean_cost else "none recorded"
        return known + unknown
    count = getattr(arm, metric)
    if metric == "failed_checks":  # A shadow may check only a sample, so this is no rate.
        if not is_measured(evidence, metric):
            return "not checked"
        return f"{count:,} found among {arm.observations:,}" if count else "none found"
    rate = f"{amount(count / arm.observations, 'rate')} ({count:,} of {arm.observations:,}"
    if metric == "errors":
        return f"{rate})"
    if arm.with_feedback:
        return f"{rate}; {arm.with_feedback:,} rated)"
    return f"{rate})" if count else "none given"


def is_measured(evidence: Evidence, metric: str) -> bool:
    arms = (evidence.baseline, evidence.candidate)
    match metric:
        case "failed_checks":
            return evidence.checked or any(arm.failed_checks for arm in arms)
        case "negative_feedback":
            return any(arm.with_feedback or arm.negative_feedback for arm in arms)
        case "cost":
            return any(arm.mean_cost for arm in arms)
    return True


def period(canary: CanaryStatus, spell: Callable[[datetime], str]) -> list[str]:
    """Say which requests the counts cover, in pieces to be joined. `spell` words each time."""
    evidence = canary.evidence
    counted = "users first seen" if evidence.sticky else "requests"
    if evidence.since and evidence.until:
        sample = f"one in {evidence.one_in:,} of the" if evidence.one_in > 1 else "the"
        pieces = [f"These are {sample} {counted} from ", spell(evidence.since)]
        pieces += [" to ", spell(evidence.until), "."]
    elif evidence.baseline.observations or evidence.candidate.observations:
        pieces = [f"These are the {counted} that had been read when the canary last moved."]
    else:
        pieces = ["No request has been counted."]
    if evidence.waiting:
        pieces.append(f" Another {evidence.waiting:,} had not finished.")
    if canary.state != "running" and canary.counting:
        pieces.append(" Its last requests may still arrive, and will be added.")
    if any(each.state == "promoted" for each in canary.transitions):
        pieces.append(" Requests after the promotion are not counted.")
    return pieces


def title(canary: CanaryStatus) -> str:
    return f"{canary.version or 'the candidate'} is {canary.state.replace('_', ' ')}"
