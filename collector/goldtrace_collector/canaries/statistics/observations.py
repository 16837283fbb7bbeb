"""From the requests of a canary to independent observations."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# How many of a user's requests can make their one observation a failure.
REQUESTS_PER_USER = 5
# A request is read this long after it was first heard of, so that its late spans are in.
SETTLE_SECONDS = 3.0
NEGATIVE_FEEDBACK_BELOW = 0.5


class ServedRequest(NamedTuple):
    unit: str | None  # the user, under sticky routing
    at: float  # when the collector first heard of it
    on_candidate: bool
    share: float
    finished: bool
    error: bool
    latency_ms: float | None
    cost_usd: float | None
    tokens: int  # 0 if a model did not report its usage
    feedback: float | None
    failed_check: bool


@dataclass(frozen=True)
class Observations:
    """Equally long columns, oldest first. Flags are 0 or 1."""

    at: Floats
    on_candidate: Floats
    share: Floats
    errors: Floats
    negative_feedback: Floats
    failed_checks: Floats
    latency_ms: Floats
    cost: Floats
    priced: bool = True  # if not, `cost` is in tokens
    sticky: bool = False
    waiting: int = 0
    # How many were assigned before the first that is still waiting. Only these may promote:
    # among the rest, a candidate that hangs would look fine.
    settled: int | None = None
    with_feedback: Floats | None = None
    unknown_cost: Floats | None = None  # where this is 1, `cost` means nothing

    def __len__(self) -> int:
        return len(self.at)

    @cached_property
    def has_cost(self) -> NDArray[np.bool_]:
        unknown = self.unknown_cost
        return np.full(len(self), True) if unknown is None else unknown == 0

    def same_up_to(self, other: "Observations") -> int:
        """Count the leading observations that the bets would score alike in both."""
        names = (
            "on_candidate",
            "errors",
            "negative_feedback",
            "failed_checks",
            "latency_ms",
            "cost",
            "has_cost",
        )
        return min(shared_start(getattr(self, name), getattr(other, name)) for name in names)


def shared_start(one: Floats, other: Floats) -> int:
    length = min(len(one), len(other))
    differs = one[:length] != other[:length]
    return int(differs.argmax()) if differs.any() else length


# A user's row: the seven columns that open `Observations`, and then these.
_DOLLARS, _TOKENS, _RATED, _UNPRICED, _UNKNOWN, _STICKY, _STATE, _RANK, _TIE = range(7, 16)
_ABSENT, _WAITING, _OBSERVED = range(3)


class Observer:
    """Keeps a row for each user, or each request without one, and redoes only those that change.

    A row changes when its requests do, and when one of them settles or times out.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._places: dict[object, int] = {}
        self._rows = np.zeros((1024, _TIE + 1))
        self._due: dict[object, list[ServedRequest]] = {}
        self._latest: Observations | None = None

    def __len__(self) -> int:
        return len(self._places)

    def set(self, unit: object, requests: list[ServedRequest], rank: tuple[float, float]) -> None:
        """Give a unit's requests, oldest first. Observations are in the order of their ranks."""
        place = self._places.setdefault(unit, len(self._places))
        if place == len(self._rows):
            self._rows = np.concatenate([self._rows, np.zeros_like(self._rows)])
        self._rows[place, _RANK:] = rank
        self._due[unit] = [request for request in requests if 0 < request.share < 1]
        self._latest = None

    def observe(self, now: float) -> Observations:
        """Return the same object as last time if nothing has changed."""
        if self._due:
            places = [self._places[unit] for unit in self._due]
            rows = np.array([self._unit_row(requests, now) for requests in self._due.values()])
            if not np.array_equal(self._rows[places, :_RANK], rows):
                self._rows[places, :_RANK], self._latest = rows, None
            self._due = {u: due for u, due in self._due.items() if self._depends_on_time(due, now)}
        if self._latest is None:
            self._latest = _in_order(self._rows[: len(self._places)])
        return self._latest

    def _depends_on_time(self, requests: list[ServedRequest], now: float) -> bool:
        return any(
            now - request.at < max(SETTLE_SECONDS, 0 if request.finished else self._timeout)
            for request in requests
        )

    def _unit_row(self, requests: list[ServedRequest], now: float) -> tuple[float, ...]:
        settled = [request for request in requests if request.at <= now - SETTLE_SECONDS]
        if not settled:
            return (0,) * _STATE + (_ABSENT,)
        first, *later = settled
        # After a step up a user may change arms, and only users of the baseline can.
        window = [first, *(r for r in later[: REQUESTS_PER_USER - 1] if r.share == first.share)]
        is_waiting = not first.finished and now - first.at < self._timeout
        return (
            *_row(window, now, self._timeout),
            any(request.feedback is not None for request in window),
            first.cost_usd is None and first.tokens > 0,
            not first.finished or (first.cost_usd is None and not first.tokens),
            bool(first.unit),
            _WAITING if is_waiting else _OBSERVED,
        )


def observe(requests: Iterable[ServedRequest], now: float, timeout: float) -> Observations:
    """`requests` are oldest first. One that has not finished within `timeout` seconds failed."""
    groups: dict[object, list[ServedRequest]] = {}
    for number, request in enumerate(requests):
        groups.setdefault(request.unit or number, []).append(request)
    observer = Observer(timeout)
    for number, (unit, group) in enumerate(groups.items()):
        observer.set(unit, group, rank=(number, 0))
    return observer.observe(now)


def _in_order(rows: Floats) -> Observations:
    order = np.lexsort((rows[:, _TIE], rows[:, _RANK]))
    order = order[rows[order, _STATE] != _ABSENT]
    is_waiting = rows[order, _STATE] == _WAITING
    columns = np.ascontiguousarray(rows[order[~is_waiting]].T)
    priced = not columns[_UNPRICED].any()
    at, arm, share, errors, feedback, checks, latency = columns[:_DOLLARS]
    return Observations(
        *(at, arm, share, errors, feedback, checks, latency),
        cost=columns[_DOLLARS if priced else _TOKENS] * (1 - columns[_UNKNOWN]),
        priced=priced,
        sticky=bool(rows[:, _STICKY].any()),
        waiting=int(is_waiting.sum()),
        settled=int(is_waiting.argmax()) if is_waiting.any() else None,
        with_feedback=columns[_RATED],
        unknown_cost=columns[_UNKNOWN],
    )


def _row(window: list[ServedRequest], now: float, timeout: float) -> tuple[float, ...]:
    first, limit_ms = window[0], timeout * 1000
    error = feedback = check = False
    for request in window:
        if request.finished:
            error |= request.error or (request.latency_ms or 0) > limit_ms
        else:
            error |= now - request.at >= timeout
        feedback |= request.feedback is not None and request.feedback < NEGATIVE_FEEDBACK_BELOW
        check |= request.failed_check
    latency = (first.latency_ms or 0) if first.finished else math.inf
    return (
        *(first.at, first.on_candidate, first.share, error, feedback, check),
        *(min(latency, limit_ms), first.cost_usd or 0, first.tokens),
    )
