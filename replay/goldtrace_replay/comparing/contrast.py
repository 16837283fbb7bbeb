"""Whether two candidates can be told apart, and how many more cases it would take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, pvariance

from goldtrace_replay.comparing.figures import Measure
from goldtrace_replay.gate.statistics import EPSILON, mean_above_zero

# The chance that any of several equal candidates is called better than another.
FALSE_CLAIMS = 0.05
# The difference in pass rate that more cases are counted for, when none was seen.
TELLING_GAP = 0.05

_POWER = 0.8
_LEAST_MORE = 10


@dataclass(frozen=True)
class Contrast:
    gap: float  # the mean of the first's value less the second's, over the units that both ran
    is_real: bool
    more_units: int | None  # how many more would probably show it; None if it is shown or nil


def level_for(candidates: int) -> float:
    """Give the level of one test. Any candidate could have come out ahead of any other."""
    return FALSE_CLAIMS / max(2, candidates * (candidates - 1))


def contrast(
    first: Measure, second: Measure, level: float, *, margin: float = 0, if_nil: float = 0
) -> Contrast | None:
    """Compare each unit with itself. The answer is None if the two share no unit.

    The units are the observations, and not the attempts, so that a claim holds for other cases
    like these. Only what goes beyond `margin` counts. If no gap was seen, the units are counted
    that would show one of `if_nil`.
    """
    theirs = second.by_unit
    differences = [ours - theirs[unit] for unit, ours in first.by_unit.items() if unit in theirs]
    if not differences:
        return None
    gap = fmean(differences)
    gains = [math.copysign(1, gap) * each - margin for each in differences]
    if _chance_of(gains) <= level:
        return Contrast(gap, True, None)
    gain, variance = fmean(gains), pvariance(gains)
    if gain <= max(EPSILON, if_nil / 10):
        gain, variance = if_nil, max(variance, if_nil * (1 - if_nil))
    return Contrast(gap, False, _more_units(gains, gain, variance, level) if gain else None)


def _chance_of(gains: Sequence[float]) -> float:
    """Give the t-test's p-value, but never less than that of every change falling one way."""
    return max(mean_above_zero(gains), 0.5 ** sum(abs(each) > EPSILON for each in gains))


def _more_units(gains: Sequence[float], gain: float, variance: float, level: float) -> int:
    quantile = NormalDist().inv_cdf
    needed = (quantile(1 - level) + quantile(_POWER)) ** 2 * variance / gain**2
    if changed := sum(abs(each) > EPSILON for each in gains):
        needed = max(needed, math.log2(1 / level) * len(gains) / changed)
    return int(float(f"{max(needed - len(gains), _LEAST_MORE):.2g}"))
