"""The tests and intervals that the gate uses. Each is small enough to need no numeric library."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist, fmean
from typing import NamedTuple

SUGGESTIVE = 0.05  # a p-value that warns without blocking
MAX_UNKNOWN_SHARE = 0.1
MIN_SCORED_SHARE = 0.5  # beside a baseline that leaves attempts unscored too
EPSILON = 1e-9  # 18/20 must meet a floor of 90% in floating point too

_Z = 1.96
_NEGLIGIBLE = 1e-18
_CERTAIN = 1e-12  # no decision depends on how far below this a p-value is


class Stratum(NamedTuple):
    """A count for each attempt that the two versions made at one thing."""

    candidate: Sequence[int]
    baseline: Sequence[int]


def binomial_tail(count: int, trials: int, chance: float) -> float:
    """Give P(X ≥ count) for X ~ Binomial(trials, chance)."""
    if count <= 0 or count > trials:
        return float(count <= 0)
    return _incomplete_beta(count, trials - count + 1, chance)


def _incomplete_beta(a: float, b: float, x: float) -> float:
    """Give the regularised I_x(a, b), by the hypergeometric series of DLMF 8.17.8."""
    if x <= 0 or x >= 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):  # Beyond this point the terms grow at first.
        return 1 - _incomplete_beta(b, a, 1 - x)
    total, term, n = 0.0, 1.0, 0
    while term > total * _NEGLIGIBLE:
        total += term
        term *= (a + b + n) / (a + 1 + n) * x
        n += 1
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) * total / a


def permutation_test(strata: Sequence[Stratum]) -> float:
    """Give the chance of so high a total for the candidate, if each stratum were dealt at random.

    The test is exact and one-sided. For counts of 0 and 1 it is Fisher's test on one stratum,
    and McNemar's on strata of one pair. A p-value under 1e-12 may be given as an upper bound.
    """
    telling = [
        (ours, theirs) for ours, theirs in strata if ours and theirs and len({*ours, *theirs}) > 1
    ]
    observed = sum(sum(ours) for ours, _ in telling)
    draws = [_sums(tuple(sorted([*ours, *theirs])), len(ours)) for ours, theirs in telling]
    excess = observed - sum(value * chance for draw in draws for value, chance in draw.items())
    # Hoeffding's inequality spares the convolution when thousands of cases clearly differ.
    spread = sum((max(draw) - min(draw)) ** 2 for draw in draws)
    if spread and (bound := math.exp(-2 * excess**2 / spread)) < _CERTAIN:
        return bound if excess > 0 else 1.0
    totals = {0: 1.0}
    for draw in draws:
        combined: dict[int, float] = defaultdict(float)
        for value, chance in draw.items():
            for total, so_far in totals.items():
                combined[total + value] += so_far * chance
        totals = {total: chance for total, chance in combined.items() if chance > _NEGLIGIBLE}
    return min(1.0, sum(chance for total, chance in totals.items() if total >= observed))


@lru_cache(maxsize=4096)
def _sums(values: tuple[int, ...], size: int) -> dict[int, float]:
    """Give the distribution of the sum of `size` of the values, drawn without replacement."""
    ways = {(0, 0): 1}  # by how many are drawn, and their sum
    for value, copies in Counter(values).items():
        grown: dict[tuple[int, int], int] = defaultdict(int)
        for taken in range(min(copies, size) + 1):
            choices = math.comb(copies, taken)
            for (drawn, total), count in ways.items():
                if drawn + taken <= size:
                    grown[drawn + taken, total + taken * value] += count * choices
        ways = grown
    in_all = math.comb(len(values), size)
    return {total: count / in_all for (drawn, total), count in ways.items() if drawn == size}


@lru_cache(maxsize=4096)
def streak_chance(passed: int, attempts: int, failures: int) -> float:
    """Bound the chance that an unchanged case passes so often, then fails so often in a row.

    The bound holds whatever the case's own pass rate. With k passes in k attempts and then m
    failures, it is kᵏmᵐ/(k+m)ᵏ⁺ᵐ.
    """

    def chance(rate: float) -> float:
        return binomial_tail(passed, attempts, rate) * (1 - rate) ** failures

    low, high = 0.0, 1.0
    for _ in range(40):  # The chance is log-concave in the rate, so it has one peak.
        left, right = low + (high - low) / 3, high - (high - low) / 3
        low, high = (left, high) if chance(left) < chance(right) else (low, right)
    return chance((low + high) / 2)


def sign_test(worse: int, better: int) -> float:
    """Give the p-value of McNemar's exact test, one-sided."""
    return binomial_tail(worse, worse + better, 0.5)


def mean_above_zero(values: Sequence[float]) -> float:
    """The p-value of a one-sided t-test."""
    if len(values) < 2:
        return 1.0
    mean = fmean(values)
    variance = sum((value - mean) ** 2 for value in values) / (len(values) - 1)
    if variance == 0:
        return 0.0 if mean > 0 else 1.0
    freedom, t_squared = len(values) - 1, mean**2 * len(values) / variance
    tail = _incomplete_beta(freedom / 2, 0.5, freedom / (freedom + t_squared)) / 2
    return tail if mean > 0 else 1 - tail


def normal_tail(amount: float, standard_error: float) -> float:
    """Give the chance that noise of this size alone comes to at least `amount`."""
    if standard_error <= 0:
        return float(amount <= 0)
    return NormalDist().cdf(-amount / standard_error)


def sign_flip_test(differences: Sequence[float]) -> float:
    """Give the chance of so high a sum, if each difference had been given its sign at random.

    This is the paired permutation test, in its normal approximation. Unlike a t-test, it finds
    nothing certain in two or three differences that happen to be equal.
    """
    return normal_tail(sum(differences), math.hypot(*differences))


def quantile(values: Sequence[float], share: float) -> float:
    ordered = sorted(values)
    position = share * (len(ordered) - 1)
    low = math.floor(position)
    return ordered[low] + (ordered[math.ceil(position)] - ordered[low]) * (position - low)


def rate_interval(rate: float, cases: int) -> tuple[float, float]:
    """Wilson's 95% interval. Repeats of a case are not independent, so they add no width."""
    centre = rate + _Z**2 / (2 * cases)
    spread = _Z * math.sqrt(rate * (1 - rate) / cases + _Z**2 / (4 * cases**2))
    scale = 1 + _Z**2 / cases
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)


def difference_interval(differences: Sequence[float]) -> tuple[float, float]:
    """A 95% interval from each case's mean difference: Bonett-Price when a case has one attempt."""
    padded = [*differences, 1.0, -1.0]
    mean = fmean(padded)
    spread = _Z * math.sqrt(fmean((value - mean) ** 2 for value in padded) / len(padded))
    return max(-1.0, mean - spread), min(1.0, mean + spread)
