"""What a canary's observations call for: roll back, step up, or hold."""

from dataclasses import dataclass, field

import numpy as np

from goldtrace_collector.canaries.statistics import betting
from goldtrace_collector.canaries.statistics.books import Books
from goldtrace_collector.canaries.statistics.observations import Floats, Observations
from goldtrace_schemas.canary import SHARES

# An arm's cost is compared only if it is known for this share of its requests.
MIN_COSTED = 0.2
# For a step up, the candidate's cost must be known at least this often, relative to the baseline's.
MIN_COSTED_RATIO = 0.8


@dataclass(frozen=True)
class Assessment:
    """A pure function of the observations, so every server, and a restarted one, agrees."""

    start: int | None = None  # the first scored observation; None during the warm-up
    # Log wealth after each scored observation, by metric.
    harm: dict[str, Floats] = field(default_factory=dict)
    safety: dict[str, Floats] = field(default_factory=dict)  # starts afresh with each share
    harmed: str | None = None  # the metric that first reached the threshold
    unproven: tuple[str, ...] = tuple(betting.MARGINS)  # at the present share
    hides_cost: bool = False  # whether the candidate's cost is unknown where the baseline's is not

    @property
    def may_step_up(self) -> bool:
        return not self.harmed and not self.unproven


def next_share(share: float) -> float:
    return next(step for step in SHARES if step > share)


def assess(observations: Observations, share: float, books: Books | None = None) -> Assessment:
    """Pass the same `books` at each look, to spare the work that the last one did."""
    books = books or Books()
    start = betting.warm_up_end(observations)
    if start is None or start == len(observations):
        return Assessment()
    arm, shares = observations.on_candidate[start:], observations.share[start:]
    metrics = books.badness(observations, start)
    harm = {
        name: books.log_wealth(name, betting.harm_returns(metric, arm, shares))
        for name, metric in metrics.items()
    }
    safety = {
        name: _by_share(
            books, name, betting.safety_returns(metrics[name], arm, shares, margin), shares
        )
        for name, margin in betting.MARGINS.items()
    }
    baseline, candidate = (_costed_share(observations, each) for each in (0, 1))
    hides_cost = baseline >= MIN_COSTED and candidate < MIN_COSTED_RATIO * baseline
    if min(baseline, candidate) < MIN_COSTED:
        del harm["cost"]
    if not hides_cost and (baseline < MIN_COSTED or not observations.cost.any()):
        del safety["cost"]  # There is nothing to compare with, or neither arm has spent anything.
    settled = slice(None if observations.settled is None else max(observations.settled - start, 0))
    missing_returns = betting.missing_returns(arm[settled], shares[settled])
    missing = books.log_wealth(betting.MISSING, missing_returns)
    harm[betting.MISSING] = missing * (betting.ROLL_BACK_AT / betting.MISSING_AT)
    at_this_share = (shares == share)[settled]
    unproven = tuple(
        name
        for name, wealth in safety.items()
        if not (wealth[settled][at_this_share] >= betting.STEP_UP_AT).any()
        or (name == "cost" and hides_cost)
    )
    return Assessment(start, harm, safety, _first_harmed(harm), unproven, hides_cost)


def _costed_share(observations: Observations, arm: int) -> float:
    costed = observations.has_cost[observations.on_candidate == arm]
    return float(costed.mean()) if len(costed) else 1


def _by_share(books: Books, name: str, returns: Floats, shares: Floats) -> Floats:
    wealth = np.empty_like(returns)
    for share in np.unique(shares):
        wealth[shares == share] = books.log_wealth((name, share), returns[shares == share])
    return wealth


def _first_harmed(harm: dict[str, Floats]) -> str | None:
    reached = {
        name: np.flatnonzero(wealth >= betting.ROLL_BACK_AT) for name, wealth in harm.items()
    }
    when = {name: int(places[0]) for name, places in reached.items() if len(places)}
    return min(when, key=when.__getitem__, default=None)
