"""How many attempts each case gets, beyond the main pass."""

import math
from collections.abc import Iterable, Sequence

from goldtrace_replay.gate.evidence import overall_mark
from goldtrace_replay.gate.plan import repeats_for
from goldtrace_replay.gate.settings import GateSettings
from goldtrace_schemas.attempt import Attempt

# While a comparison is in doubt, the cases that either version missed go to each depth in turn.
DEPTHS = (10, 20, 40)
IN_DOUBT = 0.15  # a p-value that more attempts could well turn into a block

_FROZEN_ATTEMPTS = 600
_FROZEN_DEPTH = 10
_FLAKY_SHARE = 0.25


def frozen_depth(settings: GateSettings, units: int) -> int:
    """Say how often a freeze runs each case. It is paid for once, so it goes deeper than a replay.

    A broken case stands out by having passed many times before. In a large dataset a fault of the
    same reach breaks more cases, so each needs a shorter record.
    """
    repeats = repeats_for(settings, units)
    if settings.repeats or not settings.statistics:
        return repeats
    return max(repeats, min(_FROZEN_DEPTH, math.ceil(_FROZEN_ATTEMPTS / units)))


def flaky_depth(
    settings: GateSettings, by_case: Sequence[Sequence[Attempt]], checks: Sequence[str]
) -> int:
    """Say how deep a freeze goes, given its attempts so far: twice as deep if they are flaky."""
    depth = max(map(len, by_case))
    is_default = settings.statistics and not settings.repeats
    if is_default and is_flaky(by_case, checks):
        return max(depth, 2 * min(depth, _FROZEN_DEPTH))
    return depth


def is_flaky(by_case: Sequence[Iterable[Attempt]], checks: Sequence[str]) -> bool:
    """Whether a quarter of the cases were verified right in some attempts and not in others."""
    mixed = sum(
        len({overall_mark(attempt, checks) in ("fail", "unscored") for attempt in attempts}) > 1
        for attempts in by_case
    )
    return mixed >= _FLAKY_SHARE * len(by_case)
