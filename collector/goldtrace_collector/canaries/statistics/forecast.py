"""About how many more observations a candidate as good as the baseline needs to reach 100%."""

import math

import numpy as np

from goldtrace_collector.canaries.statistics import betting
from goldtrace_collector.canaries.statistics.assessment import Assessment
from goldtrace_collector.canaries.statistics.observations import Observations
from goldtrace_schemas.canary import SHARES

_Arms = tuple[betting.Badness, betting.Badness]  # the baseline's observations, scored as each arm

# A forecast goes by this many, so that its cost does not grow with the canary's age.
_LATEST_OBSERVATIONS = 10_000
# The best stake holds a fifth of the purse, and ends up carrying all of it.
_GOAL = betting.STEP_UP_AT + math.log(len(betting.STAKES))


def still_needed(observations: Observations, assessment: Assessment, share: float) -> int | None:
    """None if the baseline's own figures give no reason to expect an end."""
    if assessment.hides_cost:
        return None
    metrics = _baseline_as_both_arms(observations, assessment)
    on_baseline = int((observations.on_candidate == 0).sum())
    total = max(betting.WARM_UP - on_baseline, 0) / (1 - share)
    for step in (step for step in SHARES if share <= step < 1):
        needs = [0.0]
        for name, arms in metrics.items():
            if step > share:
                needs.append(_needed(arms, step, name, _GOAL))
            elif name in assessment.unproven:
                gained = _gained(observations, assessment, name, share)
                needs.append(_needed(arms, step, name, _GOAL * (1 - gained)))
        total += max(needs)
    return int(float(f"{total:.2g}")) if math.isfinite(total) else None


def _baseline_as_both_arms(observations: Observations, assessment: Assessment) -> dict[str, _Arms]:
    start = assessment.start
    if start is None or (observations.on_candidate[start:] == 0).sum() < betting.WARM_UP:
        faultless = betting.Badness(np.zeros(1), np.full(1, 0.001))
        return {"errors": (faultless, faultless)}
    start = max(start, len(observations) - _LATEST_OBSERVATIONS)
    keep = observations.on_candidate[start:] == 0
    scored = [
        betting.badness(observations, start, np.full(len(observations), a)) for a in (0.0, 1.0)
    ]

    def kept(arm: int, name: str) -> betting.Badness:
        return betting.Badness(scored[arm][name].value[keep], scored[arm][name].reference[keep])

    return {name: (kept(0, name), kept(1, name)) for name in assessment.safety}


def _gained(observations: Observations, assessment: Assessment, name: str, share: float) -> float:
    if assessment.start is None:
        return 0
    wealth = assessment.safety[name][observations.share[assessment.start :] == share]
    return float(np.clip(wealth[-1] / betting.STEP_UP_AT, 0, 0.99)) if len(wealth) else 0


def _needed(arms: _Arms, share: float, name: str, goal: float) -> float:
    baseline, candidate = (
        betting.log_gains(betting.safety_returns(metric, arm, share, betting.MARGINS[name]))
        for arm, metric in enumerate(arms)
    )
    growth = float(((1 - share) * baseline + share * candidate).mean(axis=1).max())
    return goal / growth if growth > 0 else math.inf
