"""The running totals of a canary's bets, so that a look redoes only those that have changed.

Only speed depends on this. With or without it, the same observations give the same figures.
"""

from typing import NamedTuple

import numpy as np

from goldtrace_collector.canaries.statistics import betting
from goldtrace_collector.canaries.statistics.betting import REFERENCE_EVERY, Badness
from goldtrace_collector.canaries.statistics.observations import Floats, Observations, shared_start


class _Purse(NamedTuple):
    returns: Floats
    wealth: Floats
    closings: Floats  # the log wealth of each stake at the end of each whole block


_EMPTY = _Purse(np.empty(0), np.empty(0), np.empty((len(betting.STAKES), 0)))


class Books:
    def __init__(self) -> None:
        self._scored: tuple[Observations, dict[str, Badness]] | None = None
        self._purses: dict[object, _Purse] = {}

    def badness(self, observations: Observations, start: int) -> dict[str, Badness]:
        """Like `betting.badness`. Whole blocks before the first change are taken from last time."""
        kept, old = 0, dict[str, Badness]()
        if self._scored:
            earlier, old = self._scored
            kept = _whole_blocks(max(observations.same_up_to(earlier) - start, 0))
        found = betting.badness(observations, start + kept, observations.on_candidate)
        for name, new in found.items() if kept else ():
            found[name] = Badness(
                np.concatenate([old[name].value[:kept], new.value]),
                np.concatenate([old[name].reference[:kept], new.reference]),
            )
        self._scored = observations, found
        return found

    def log_wealth(self, bet: object, returns: Floats) -> Floats:
        """Like `betting.log_wealth`, for the bet of that name."""
        old = self._purses.get(bet, _EMPTY)
        kept = _whole_blocks(shared_start(returns, old.returns))
        closings = old.closings[:, : kept // REFERENCE_EVERY]
        gains = betting.log_gains(returns[kept:])
        if kept:
            gains[:, :1] += closings[:, -1:]
        by_stake = np.cumsum(gains, axis=1)
        wealth = np.concatenate([old.wealth[:kept], betting.pooled(by_stake)])
        later_closings = by_stake[:, REFERENCE_EVERY - 1 :: REFERENCE_EVERY]
        self._purses[bet] = _Purse(returns, wealth, np.hstack([closings, later_closings]))
        return wealth


def _whole_blocks(count: int) -> int:
    return count - count % REFERENCE_EVERY
