"""An assessment as people read it."""

from datetime import UTC, datetime

import numpy as np

from goldtrace_collector.canaries.statistics import betting
from goldtrace_collector.canaries.statistics.assessment import Assessment
from goldtrace_collector.canaries.statistics.observations import Floats, Observations
from goldtrace_collector.canaries.wording import METRIC_NAMES, figure
from goldtrace_schemas.canary import ArmFigures, Evidence, EvidencePoint

_HISTORY_POINTS = 60


def evidence_of(
    observations: Observations, assessment: Assessment, one_in: int = 1, checked: bool = False
) -> Evidence:
    times = observations.at
    return Evidence(
        baseline=_figures(observations, arm=0),
        candidate=_figures(observations, arm=1),
        cost_unit="usd" if observations.priced else "tokens",
        sticky=observations.sticky,
        since=datetime.fromtimestamp(times.min(), UTC) if len(times) else None,
        until=datetime.fromtimestamp(times.max(), UTC) if len(times) else None,
        one_in=one_in,
        checked=checked or bool(observations.failed_checks.any()),
        waiting=observations.waiting,
        history=_history(observations, assessment),
    )


def harm_reason(evidence: Evidence, metric: str) -> str:
    if metric == betting.MISSING:
        seen = evidence.candidate.observations
        return (
            f"The candidate reported only {seen:,} of {seen + evidence.baseline.observations:,} "
            f"{_counted(evidence)}, less than its share by more than chance explains. "
            "It may be killing its process."
        )
    ours, theirs = (
        figure(evidence, arm, metric) for arm in (evidence.candidate, evidence.baseline)
    )
    return (
        f"The candidate is worse on {METRIC_NAMES[metric]}: {ours} against the baseline's "
        f"{theirs}, which chance does not explain."
    )


def step_reason(evidence: Evidence, assessment: Assessment, share: float) -> str:
    total = evidence.baseline.observations + evidence.candidate.observations
    has_cost = "cost" in assessment.safety
    is_unknown = not has_cost and evidence.baseline.unknown_cost
    metrics = "errors, latency and cost" if has_cost else "errors and latency"
    return (
        f"At {share:.0%}, {metrics} were shown to be within their limits, "
        f"after {total:,} {_counted(evidence)}."
    ) + (" Cost was not compared, as the baseline's is unknown." if is_unknown else "")


def holding_reason(evidence: Evidence, assessment: Assessment) -> str:
    counted = _counted(evidence)
    if assessment.start is None:
        seen = min(evidence.baseline.observations, betting.WARM_UP)
        state = f"Warming up: {seen} of {betting.WARM_UP} baseline {counted}."
    elif assessment.harmed or not assessment.unproven:
        return "The evidence is in, and the server is about to act on it."
    elif assessment.hides_cost:
        ours = evidence.candidate
        return (
            f"Holding: the candidate's cost is unknown for {ours.unknown_cost:,} of "
            f"{ours.observations:,} {counted}, so it cannot be shown to be within its limit. "
            "Have its model calls report their usage, or promote or roll back by hand."
        )
    else:
        metrics = ", ".join(METRIC_NAMES[name] for name in assessment.unproven)
        state = f"Holding: too little evidence so far on {metrics}."
    if evidence.still_needed is None:
        return f"{state} Promote or roll back by hand if that does not change."
    return (
        f"{state} An equal candidate needs about {evidence.still_needed:,} more {counted} "
        "to reach 100%; a much worse one is rolled back far sooner. With less traffic, go by "
        "the figures and run `goldtrace canary promote`."
    )


def _counted(evidence: Evidence) -> str:
    return "users" if evidence.sticky else "requests"


def _figures(observations: Observations, arm: int) -> ArmFigures:
    ours = observations.on_candidate == arm
    if not ours.any():
        return ArmFigures(with_feedback=0)
    rated, costed = observations.with_feedback, ours & observations.has_cost
    median, p95 = np.quantile(observations.latency_ms[ours], [0.5, 0.95])
    return ArmFigures(
        observations=int(ours.sum()),
        median_latency_ms=median,
        p95_latency_ms=p95,
        with_feedback=None if rated is None else int(rated[ours].sum()),
        mean_cost=observations.cost[costed].mean() if costed.any() else None,
        unknown_cost=int(ours.sum() - costed.sum()),
        **{name: int(getattr(observations, name)[ours].sum()) for name in betting.EVENTS},
    )


def _history(observations: Observations, assessment: Assessment) -> list[EvidencePoint]:
    if (start := assessment.start) is None:
        return []

    def progress(wealths: dict[str, Floats], place: int, threshold: float) -> dict[str, float]:
        shown = (name for name in METRIC_NAMES if name in wealths)
        return {name: round(float(wealths[name][place]) / threshold, 3) for name in shown}

    places = np.unique(np.linspace(0, len(observations) - start - 1, _HISTORY_POINTS).astype(int))
    return [
        EvidencePoint(
            observations=start + place + 1,
            at=datetime.fromtimestamp(observations.at[start + place], UTC),
            share=observations.share[start + place],
            harm=progress(assessment.harm, place, betting.ROLL_BACK_AT),
            safety=progress(assessment.safety, place, betting.STEP_UP_AT),
        )
        for place in map(int, places)
    ]
