"""Geometry for the plot of quality against cost."""

import math
from dataclasses import dataclass

from goldtrace_replay.comparing.figures import Figures
from goldtrace_replay.comparing.standings import Standings
from goldtrace_replay.reports.plots import axis_top
from goldtrace_schemas.wording import amount

WIDTH, HEIGHT = 440, 220
_TICKS = 4
_LABEL_ROOM = 14
# The first of these that any candidate has goes on the axis.
_AXES = (
    ("cost", "usd", "cost a call"),
    ("tokens", "tokens", "tokens a call"),
    ("latency", "ms", "median latency"),
)


@dataclass(frozen=True)
class Point:
    label: str
    description: str
    kind: str  # a verdict, or `baseline`
    is_recommended: bool
    x: float
    y: float
    span: tuple[float, float]  # the heights of the interval's ends
    label_x: float


@dataclass(frozen=True)
class Scatter:
    title: str
    points: list[Point]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    left_out: list[str]
    width: int = WIDTH
    height: int = HEIGHT


def scatter_of(standings: Standings) -> Scatter | None:
    """Label each point with its row's number in the table, since names would overlap."""
    shown = [
        (str(number), each.name, each.verdict.lower(), each.figures)
        for number, each in enumerate(standings.all, 1)
    ]
    usable = [axis for axis in _AXES if any(getattr(s[3], axis[0]).value for s in shown)]
    if not usable:
        return None
    measure, unit, subject = usable[0]
    if standings.baseline:
        shown.append(("baseline", "the baseline", "baseline", standings.baseline))

    def across(figures: Figures) -> float | None:
        value: float | None = getattr(figures, measure).value
        return value if figures.interval else None

    placed = [
        (*each, x, i)
        for each in shown
        if (x := across(each[3])) is not None and (i := each[3].interval)
    ]
    top = axis_top(max((each[4] for each in placed), default=0) or 1)
    bottom = math.floor(5 * min((each[5][0] for each in placed), default=0)) / 5

    def height(rate: float) -> float:
        return round(HEIGHT * (1 - rate) / (1 - bottom), 1)

    points: list[Point] = []
    chosen = standings.recommended.name if standings.recommended else None
    for label, name, kind, figures, value, (low, high) in placed:
        rate = figures.quality.value or 0
        x, y = round(WIDTH * value / top, 1), height(rate)
        label_x = x + _LABEL_ROOM - 3
        for other in sorted(points, key=lambda point: point.label_x):
            if abs(other.y - y) < _LABEL_ROOM and abs(other.label_x - label_x) < _LABEL_ROOM:
                label_x = other.label_x + _LABEL_ROOM
        description = f"{name}: {amount(rate, 'rate')} at {amount(value, unit)}"
        span = height(low), height(high)
        points.append(Point(label, description, kind, name == chosen, x, y, span, label_x))
    shares = [step / _TICKS for step in range(_TICKS + 1)]
    rates = [bottom + (1 - bottom) * share for share in shares]
    return Scatter(
        f"Quality against {subject}",
        points,
        [(WIDTH * share, amount(top * share, unit)) for share in shares],
        [(height(rate), amount(round(rate, 6), "rate")) for rate in rates],
        [name for _, name, _, figures in shown if across(figures) is None],
    )
