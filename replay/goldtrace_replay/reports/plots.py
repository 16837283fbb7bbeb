"""Geometry for the report's plots: each arm's cumulative distribution on one axis."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from goldtrace_replay.gate.evidence import is_known, tokens_used
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.run import Run
from goldtrace_schemas.trace import Recording
from goldtrace_schemas.wording import amount

WIDTH, HEIGHT = 420, 140
_MAX_POINTS = 200
_TICKS = 4


@dataclass(frozen=True)
class Curve:
    arm: str
    path: str
    median: str
    highest: str


@dataclass(frozen=True)
class Plot:
    title: str
    curves: list[Curve]
    ticks: list[tuple[float, str]]


def plots(run: Run) -> list[Plot]:
    attempts = [attempt for attempt in run.draws if not attempt.rerun and is_known(attempt)]
    if all(attempt.recording.cost_usd is not None for attempt in attempts):
        cost = _plot("Cost per call", "usd", attempts, lambda recording: recording.cost_usd)
    else:
        cost = _plot(
            "Tokens per call (a model has no known price)", "tokens", attempts, tokens_used
        )
    latency = _plot("Latency", "ms", attempts, lambda recording: recording.latency_ms)
    return [plot for plot in (latency, cost) if plot]


def axis_top(largest: float) -> float:
    """The least number from `largest` up whose quarters are round."""
    magnitude = 10.0 ** math.floor(math.log10(largest))
    return next(top for step in (1, 2, 4, 6, 8, 10) if (top := step * magnitude) >= largest)


def _plot(
    title: str, unit: str, attempts: list[Attempt], measure: Callable[[Recording], float | None]
) -> Plot | None:
    by_arm: dict[str, list[float]] = {"baseline": [], "candidate": []}
    for attempt in attempts:
        if (value := measure(attempt.recording)) is not None:
            by_arm[attempt.arm].append(value)
    largest = max((max(values) for values in by_arm.values() if values), default=0)
    if largest <= 0:
        return None
    top = axis_top(largest)
    curves = [_curve(arm, sorted(values), top, unit) for arm, values in by_arm.items() if values]
    ticks = [(WIDTH * n / _TICKS, amount(top * n / _TICKS, unit)) for n in range(_TICKS + 1)]
    return Plot(title, curves, ticks)


def _curve(arm: str, ordered: list[float], top: float, unit: str) -> Curve:
    count = len(ordered)
    ranks = [*range(0, count, max(1, count // _MAX_POINTS)), count - 1]
    steps = "".join(
        f"H{WIDTH * ordered[rank] / top:.1f}V{HEIGHT * (1 - (rank + 1) / count):.1f}"
        for rank in ranks
    )
    return Curve(
        arm=arm,
        path=f"M0 {HEIGHT}{steps}H{WIDTH}",
        median=amount((ordered[(count - 1) // 2] + ordered[count // 2]) / 2, unit),
        highest=amount(ordered[-1], unit),
    )
