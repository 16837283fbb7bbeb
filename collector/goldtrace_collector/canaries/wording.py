"""A canary's figures in words, for pages and commands. The plain install has no numpy for this."""

from goldtrace_schemas.canary import ArmFigures, Evidence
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
    if metric == "cost":
        return amount(arm.mean_cost, evidence.cost_unit)
    if metric.endswith("latency"):
        return amount(getattr(arm, f"{metric}_ms"), "ms")
    count = getattr(arm, metric)
    rate = amount(count / arm.observations if arm.observations else None, "rate")
    return f"{rate} ({count:,} of {arm.observations:,})"
