"""From the requests of a canary to independent observations."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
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
    tokens: int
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

    def __len__(self) -> int:
        return len(self.at)


def observe(requests: Iterable[ServedRequest], now: float, timeout: float) -> Observations:
    """`requests` are oldest first. One that has not finished within `timeout` seconds failed."""
    groups: dict[object, list[ServedRequest]] = {}
    for number, request in enumerate(requests):
        if request.at <= now - SETTLE_SECONDS and 0 < request.share < 1:
            groups.setdefault(request.unit or number, []).append(request)
    rows: list[tuple[float, ...]] = []
    settled, priced = None, True
    for first, *later in groups.values():
        if not first.finished and now - first.at < timeout:
            settled = len(rows) if settled is None else settled
            continue
        # After a step up a user may change arms, and only users of the baseline can.
        window = [first, *(r for r in later[: REQUESTS_PER_USER - 1] if r.share == first.share)]
        priced &= first.cost_usd is not None or not first.tokens
        rows.append(_row(window, now, timeout))
    *columns, dollars, tokens = np.array(rows, dtype=np.float64).reshape(-1, 9).T
    at, arm, share, errors, feedback, checks, latency = columns
    return Observations(
        *(at, arm, share, errors, feedback, checks, latency),
        cost=dollars if priced else tokens,
        priced=priced,
        sticky=any(isinstance(unit, str) for unit in groups),
        waiting=len(groups) - len(rows),
        settled=settled,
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
