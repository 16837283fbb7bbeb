"""How often the canary's test errs, and how soon it decides, on simulated traffic.

    python benchmarks/canary_simulation.py [--trials 1000]

Requests are independent: 1% errors and 2% negative feedback. Each has a size exp(N(0, 0.5²)),
which scales its latency (times exp(N(0, 0.25²)), tripled on 3%) and its cost (times
exp(N(0, 0.2²))). These are assumptions, not fitted to real traces. The product's own `assess`
decides, as if it looked after every request, and the share steps up as it says.
"""

import argparse
import statistics
from dataclasses import dataclass

import numpy as np

from goldtrace_collector.canaries.statistics import betting
from goldtrace_collector.canaries.statistics.assessment import assess, next_share
from goldtrace_collector.canaries.statistics.observations import Observations
from goldtrace_schemas.canary import SHARES

MOST_REQUESTS = 100_000


@dataclass(frozen=True)
class Candidate:
    errors: float = 0.01
    latency: float = 1
    cost: float = 1


SCENARIOS = {
    "equal": Candidate(),
    "errors 1% to 5%": Candidate(errors=0.05),
    "errors 1% to 30%": Candidate(errors=0.3),
    "latency +35%": Candidate(latency=1.35),
    "cost +45%": Candidate(cost=1.45),
}


class Traffic:
    """Every request's luck is drawn once; its arm follows from the share when it arrives."""

    def __init__(self, candidate, seed):
        rng, count = np.random.default_rng(seed), MOST_REQUESTS
        self.candidate = candidate
        self.route, self.error, self.feedback, stall = rng.random((4, count))
        size = rng.lognormal(0, 0.5, count)
        self.latency = 1000 * size * rng.lognormal(0, 0.25, count) * np.where(stall < 0.03, 3, 1)
        self.cost = size * rng.lognormal(0, 0.2, count)
        self.share = np.full(count, SHARES[0])

    def first(self, count):
        arm = (self.route[:count] < self.share[:count]).astype(float)
        error_rate = np.where(arm, self.candidate.errors, 0.01)
        return Observations(
            at=np.zeros(count),
            on_candidate=arm,
            share=self.share[:count],
            errors=(self.error[:count] < error_rate).astype(float),
            negative_feedback=(self.feedback[:count] < 0.02).astype(float),
            failed_checks=np.zeros(count),
            latency_ms=self.latency[:count] * self.candidate.latency**arm,
            cost=self.cost[:count] * self.candidate.cost**arm,
        )


def first_decision(traffic, count, share):
    """The assessment of the shortest run of requests that calls for a move, and its length."""
    observations = traffic.first(count)
    found = assess(observations, share)
    lengths = []
    if found.harmed:
        lengths.append(np.argmax(found.harm[found.harmed] >= betting.ROLL_BACK_AT))
    if not found.unproven:
        here = observations.share[found.start :] == share
        proofs = [np.argmax(here & (each >= betting.STEP_UP_AT)) for each in found.safety.values()]
        lengths.append(max(proofs))
    if not lengths:
        return None, count
    count = found.start + int(min(lengths)) + 1
    return assess(traffic.first(count), share), count


def run_canary(candidate, seed):
    traffic, share, horizon = Traffic(candidate, seed), SHARES[0], 4000
    while True:
        found, count = first_decision(traffic, horizon, share)
        if found is None and horizon == MOST_REQUESTS:
            return "held", count
        if found is None:
            horizon = min(horizon * 3, MOST_REQUESTS)
        elif found.harmed:
            return "rolled back", count
        else:
            assert found.may_step_up
            traffic.share[count:] = share = next_share(share)
            if share == 1:
                return "promoted", count


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    print("| Candidate | Rolled back | Promoted | Held | Median requests to a decision |")
    print("|---|---|---|---|---|")
    for name, candidate in SCENARIOS.items():
        ends, counts = zip(*(run_canary(candidate, seed) for seed in range(trials)), strict=True)
        shares = [f"{ends.count(end) / trials:.1%}" for end in ("rolled back", "promoted", "held")]
        print(f"| {name} | {' | '.join(shares)} | {statistics.median(counts):,.0f} |", flush=True)


if __name__ == "__main__":
    main()
