"""Geometry for charts over time. Templates draw it as SVG."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import TypeGuard

from goldtrace_replay.reports.plots import axis_top
from goldtrace_schemas.wording import amount

WIDTH, HEIGHT = 470, 140
_TIME_TICKS = 4
_WIDEST_BAR = 36

Series = Sequence[tuple[str, Sequence[float | None]]]  # a name; a value or a gap for each moment


@dataclass(frozen=True)
class Column:
    left: float
    width: float
    at: datetime
    readout: str


@dataclass(frozen=True)
class Mark:
    kind: str
    series: int
    path: str


@dataclass(frozen=True)
class Chart:
    title: str
    marks: list[Mark]
    levels: list[tuple[float, str]]
    ticks: list[Column]
    columns: list[Column]
    precision: str  # of the time axis: second, minute or day
    is_empty: bool


def over_time(
    title: str, moments: Sequence[datetime], series: Series, unit: str, *, bars: bool = False
) -> Chart:
    """From zero to a round number. Bars are stacked."""
    together = zip(*(values for _, values in series), strict=True)
    by_moment = [list(filter(_is_known, values)) for values in together]
    combine: Callable[[list[float]], float] = sum if bars else max
    largest = max((combine(values) for values in by_moment if values), default=0)
    top = axis_top((largest or 1) if unit else max(largest, 2))  # half of a count stays whole
    levels = {level: _label(level, unit) for level in (0, top / 2, top)}
    return _chart(title, moments, series, unit, levels, bars=bars)


def towards_threshold(title: str, moments: Sequence[datetime], series: Series, goal: str) -> Chart:
    """For shares of the way to a threshold, which lies at 1."""
    levels = {-0.5: "", 0: "no evidence", 1: goal, 1.2: ""}
    return _chart(title, moments, series, "rate", levels, bars=False)


def _chart(
    title: str,
    moments: Sequence[datetime],
    series: Series,
    unit: str,
    levels: Mapping[float, str],
    *,
    bars: bool,
) -> Chart:
    low, high, width = min(levels), max(levels), WIDTH / len(moments)

    def height(value: float) -> float:
        return round(HEIGHT * (high - min(max(value, low), high)) / (high - low), 1)

    columns = [
        Column(round(place * width, 1), round(width, 1), at, _readout(series, place, unit))
        for place, at in enumerate(moments)
    ]
    seconds = (moments[-1] - moments[0]).total_seconds()
    return Chart(
        title=title,
        marks=(_bars if bars else _lines)(series, width, height),
        levels=[(height(level), label) for level, label in levels.items() if label],
        ticks=columns[len(columns) // (2 * _TIME_TICKS) :: math.ceil(len(columns) / _TIME_TICKS)],
        columns=columns,
        precision="second" if seconds < 600 else "minute" if seconds < 4 * 86_400 else "day",
        is_empty=not any(column.readout for column in columns),
    )


def _lines(series: Series, width: float, height: Callable[[float], float]) -> list[Mark]:
    """A value that stands between two gaps is a dot."""
    marks = []
    for number, (_, values) in enumerate(series, 1):
        points = [
            f"{(place + 0.5) * width:.1f} {height(value)}" if _is_known(value) else ""
            for place, value in enumerate(values)
        ]
        stretches = [list(stretch) for known, stretch in groupby(points, bool) if known]
        marks += [
            Mark("line", number, "".join(f"M{'L'.join(each)}" for each in stretches if each[1:])),
            Mark("dots", number, "".join(f"M{each[0]}h0" for each in stretches if not each[1:])),
        ]
    return marks


def _bars(series: Series, width: float, height: Callable[[float], float]) -> list[Mark]:
    marks, reached = [], dict[int, float]()
    bar = min(0.8 * width, _WIDEST_BAR)
    for number, (_, values) in enumerate(series, 1):
        path = ""
        for place, value in enumerate(values):
            if _is_known(value):
                foot = reached.get(place, 0)
                reached[place] = foot + value
                path += (
                    f"M{(place + 0.5) * width - bar / 2:.1f} {height(foot)}V{height(foot + value)}"
                    f"h{bar:.1f}V{height(foot)}z"
                )
        marks.append(Mark("bars", number, path))
    return marks


def _readout(series: Series, place: int, unit: str) -> str:
    known = [(name, values[place]) for name, values in series if _is_known(values[place])]
    return "\n".join(f"{name}: {_label(value, unit)}" for name, value in known)


def _label(value: float | None, unit: str) -> str:
    return amount(value, unit).strip()


def _is_known(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)
