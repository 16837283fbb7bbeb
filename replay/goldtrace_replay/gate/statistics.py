"""Tests and intervals. SciPy is imported only when a result is in doubt: most runs never wait."""

import math
from collections.abc import Sequence
from statistics import fmean

SUGGESTIVE = 0.05  # a p-value that warns without blocking
MAX_UNKNOWN_SHARE = 0.1
EPSILON = 1e-9  # 18/20 must meet a floor of 90% in floating point too

_Z = 1.96


def binomial_tail(count: int, trials: int, chance: float) -> float:
    """P(X ≥ count). Up to the mean it is at least a half, which is given in its place."""
    if count <= trials * chance:
        return 0.5
    from scipy.special import bdtrc

    return float(bdtrc(count - 1, trials, chance))


def sign_test(worse: int, better: int) -> float:
    """Exact McNemar, one-sided."""
    return binomial_tail(worse, worse + better, 0.5)


def mean_above_zero(values: Sequence[float]) -> float:
    """The p-value of a one-sided t-test."""
    if len(values) < 2:
        return 1.0
    mean = fmean(values)
    variance = sum((value - mean) ** 2 for value in values) / (len(values) - 1)
    if variance == 0:
        return 0.0 if mean > 0 else 1.0
    from scipy.special import stdtr

    return float(stdtr(len(values) - 1, -mean / math.sqrt(variance / len(values))))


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
