"""The anytime-valid test: bets that the candidate is worse, and bets that it is no worse.

A bet on a false claim cannot be expected to gain, so by Ville's inequality its wealth reaches E
with a chance of at most 1/E, however often anyone looks.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from goldtrace_collector.canaries.statistics.observations import Floats, Observations

ROLL_BACK_AT = math.log(150)
STEP_UP_AT = math.log(20)
# Stricter, so that this seventh test adds next to nothing to the false rollbacks.
MISSING_AT = math.log(1000)
STAKES = np.array([0.01, 0.03, 0.1, 0.3, 0.6])

WARM_UP = 200  # baseline observations that give the reference values
REFERENCE_EVERY = 1000
LATENCY_LIMIT = 1.2
# As in the gate: without it, a workflow of microseconds is rolled back over noise.
LATENCY_SLACK_MS = 10
COST_LIMIT = 1.3

EVENTS = ("errors", "negative_feedback", "failed_checks")
METRICS = (*EVENTS, "median_latency", "p95_latency", "cost")
MISSING = "missing"
# A step up needs each of these shown to be no worse than the baseline's plus this margin.
MARGINS = {"errors": 0.01, "median_latency": 0.0, "cost": 0.0}


@dataclass(frozen=True)
class Badness:
    """One metric of the observations after the warm-up: each in [0, 1], and its expected value."""

    value: Floats
    reference: Floats


def warm_up_end(observations: Observations) -> int | None:
    """How many observations go unscored; None while there are too few."""
    on_baseline = np.flatnonzero(observations.on_candidate == 0)
    return int(on_baseline[WARM_UP - 1]) + 1 if len(on_baseline) >= WARM_UP else None


def badness(observations: Observations, start: int, on_candidate: Floats) -> dict[str, Badness]:
    """Score the observations from `start` on, a block at a time.

    Reference values come from earlier baseline observations only, which keeps the bets fair.
    """
    on_baseline = np.flatnonzero(observations.on_candidate == 0)
    scored = len(observations) - start
    found = {name: Badness(np.empty(scored), np.empty(scored)) for name in METRICS}
    for first in range(start, len(observations), REFERENCE_EVERY):
        earlier = on_baseline[: np.searchsorted(on_baseline, first)][-WARM_UP:]
        block = slice(first, first + REFERENCE_EVERY)
        place = slice(first - start, first - start + REFERENCE_EVERY)
        for name, (value, reference) in _block(observations, on_candidate, earlier, block).items():
            found[name].value[place], found[name].reference[place] = value, reference
    return found


def _block(
    observations: Observations, on_candidate: Floats, earlier: NDArray[np.intp], block: slice
) -> dict[str, tuple[Floats, float]]:
    found: dict[str, tuple[Floats, float]] = {}
    for name in EVENTS:
        events: Floats = getattr(observations, name)
        found[name] = events[block], float(np.clip(events[earlier].mean(), 0.001, 0.05))
    arm, latency = on_candidate[block], observations.latency_ms[block]
    allowed_for = np.minimum(latency / LATENCY_LIMIT**arm, latency - LATENCY_SLACK_MS * arm)
    for name, quantile in (("median_latency", 0.5), ("p95_latency", 0.95)):
        excess = allowed_for - np.quantile(observations.latency_ms[earlier], quantile)
        # A tie counts half, or a clock of whole milliseconds could hide every difference.
        found[name] = np.heaviside(excess, 0.5), 1 - quantile
    found["cost"] = _cost(observations, arm, earlier, block)
    return found


def _cost(
    observations: Observations, arm: Floats, earlier: NDArray[np.intp], block: slice
) -> tuple[Floats, float]:
    """An unknown cost is scored as the reference value, so that no bet wins or loses on it."""
    known = observations.cost[earlier][observations.has_cost[earlier]]
    if not len(known):
        return np.full(len(arm), 0.5), 0.5
    # If the baseline spends nothing, any spending is as bad as can be.
    cap = 2 * float(np.quantile(known, 0.99)) or 1e-12
    usual = float(np.clip(np.minimum(known / cap, 1).mean(), 0.001, 0.999))
    scored = np.minimum(observations.cost[block] / COST_LIMIT**arm / cap, 1)
    return np.where(observations.has_cost[block], scored, usual), usual


def harm_returns(metric: Badness, on_candidate: Floats | float, share: Floats | float) -> Floats:
    gap, usual = (on_candidate - share) * (metric.value - metric.reference), metric.reference
    return gap / np.maximum(share * (1 - usual), (1 - share) * usual)


def safety_returns(
    metric: Badness, on_candidate: Floats | float, share: Floats | float, margin: float
) -> Floats:
    gap, usual = (on_candidate - share) * (metric.value - metric.reference), metric.reference
    allowed = share * (1 - share) * margin
    return (allowed - gap) / np.maximum((1 - share) * (1 - usual), share * usual)


def missing_returns(on_candidate: Floats, share: Floats) -> Floats:
    """Bets that the candidate reports less than its share, as when it kills its process."""
    return (share - on_candidate) / (1 - share)


def log_gains(returns: Floats) -> Floats:
    """A row for each stake."""
    gains: Floats = np.log1p(np.outer(STAKES, returns))
    return gains


def log_wealth(returns: Floats) -> Floats:
    """After each bet, of a purse split evenly over the stakes."""
    return pooled(np.cumsum(log_gains(returns), axis=1))


def pooled(by_stake: Floats) -> Floats:
    """Turn the log wealth of each stake into that of the whole purse."""
    best = by_stake.max(axis=0)
    wealth: Floats = best + np.log(np.exp(by_stake - best).mean(axis=0))
    return wealth
