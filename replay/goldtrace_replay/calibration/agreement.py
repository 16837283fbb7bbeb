"""A judge's verdicts against people's, and the figures that follow from the four counts."""

import random
from typing import NamedTuple

from pydantic import NonNegativeInt

from goldtrace_replay.gate.statistics import quantile, rate_interval
from goldtrace_schemas.model import Model
from goldtrace_schemas.wording import amount

_KAPPA_DRAWS = 4000


class Figure(NamedTuple):
    value: float
    low: float
    high: float


class Agreement(Model):
    both_pass: NonNegativeInt = 0
    both_fail: NonNegativeInt = 0
    missed_flags: NonNegativeInt = 0  # people failed it, and the judge passed it
    false_flags: NonNegativeInt = 0  # people passed it, and the judge failed it

    @property
    def total(self) -> int:
        return self.both_pass + self.both_fail + self.missed_flags + self.false_flags

    def figures(self) -> dict[str, Figure | None]:
        """With 95% intervals. None where people gave no label of the kind that it needs."""
        good, bad = self.both_pass + self.false_flags, self.both_fail + self.missed_flags
        return {
            "agreement": _rate(self.both_pass + self.both_fail, self.total),
            "kappa": self._kappa() if good and bad else None,
            "missed_flags": _rate(self.missed_flags, bad),
            "false_flags": _rate(self.false_flags, good),
        }

    def _kappa(self) -> Figure:
        """By Jeffreys' posterior: the usual normal interval has no width at perfect agreement."""
        counts = self.both_pass, self.both_fail, self.missed_flags, self.false_flags
        gamma = random.Random(0).gammavariate
        drawn = [_kappa(*(gamma(count + 0.5, 1) for count in counts)) for _ in range(_KAPPA_DRAWS)]
        value = _kappa(*counts)
        return Figure(value, min(value, quantile(drawn, 0.025)), max(value, quantile(drawn, 0.975)))


def shown(name: str, figure: Figure | None) -> str:
    if figure is None:
        return "unknown"
    if name == "kappa":
        return f"{figure.value:.2f} ({figure.low:.2f} to {figure.high:.2f})"
    return f"{amount(figure.value, 'rate')} ({figure.low * 100:.0f}–{figure.high * 100:.0f})"


def _rate(count: int, total: int) -> Figure | None:
    return Figure(count / total, *rate_interval(count / total, total)) if total else None


def _kappa(both_pass: float, both_fail: float, missed_flags: float, false_flags: float) -> float:
    good, bad = both_pass + false_flags, both_fail + missed_flags
    passed, failed = both_pass + missed_flags, both_fail + false_flags
    return 2 * (both_pass * both_fail - missed_flags * false_flags) / (good * failed + bad * passed)
