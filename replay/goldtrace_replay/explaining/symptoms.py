"""Which cases of a run broke, and whether a new attempt fails in the same way."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from goldtrace_replay.gate.evidence import COMPLETED, mark, value_of
from goldtrace_replay.gate.statistics import EPSILON
from goldtrace_schemas.attempt import Attempt

# Half of a change often raises one of these, so only the very same message is the same failure.
_INCOMPLETE_CODE = ("NameError", "AttributeError", "ImportError", "ModuleNotFoundError")
_BROKEN_RATE = 0.5


@dataclass(frozen=True)
class Symptom:
    # The checks on which the case got worse. A number below its check's bar counts as a failure.
    bars: Mapping[str, float]
    endings: frozenset[str]  # how the run's attempts ended, where that was not with an output

    def shown_by(self, attempt: Attempt) -> bool | None:
        """None means that the attempt shows nothing, as when it ends in an unrelated error."""
        if attempt.status != "ok":
            return True if _ending(attempt) in self.endings else None
        if any(_misses(attempt, check, bar) for check, bar in self.bars.items()):
            return True
        return None if any(mark(attempt, check) == "unscored" for check in self.bars) else False


def broken_cases(
    attempts: Iterable[Attempt], checks: Sequence[str], fallen_means: Collection[str] = ()
) -> dict[str, Symptom]:
    """Give the cases that failed at least every other time, and more often than the baseline.

    The clearest come first. A case that the baseline has no result for is taken to have passed.
    On the checks in `fallen_means`, a number fails if it is nearer the case's new, lower mean.
    """
    sides: dict[str, tuple[list[Attempt], list[Attempt]]] = defaultdict(lambda: ([], []))
    for attempt in attempts:
        if attempt.status != "fault":
            sides[attempt.case_id][attempt.arm == "baseline"].append(attempt)
    found = []
    for case_id, (ours, theirs) in sides.items():
        bars, rise, fall = {}, 0.0, 0.0
        for check in (COMPLETED, *checks):
            new, old = (_mean(side, check) for side in (ours, theirs))
            has_fallen = check in fallen_means and old - new > EPSILON
            bar = (new + old) / 2 if has_fallen else -math.inf
            now, before = (_miss_rate(side, check, bar) for side in (ours, theirs))
            if now >= _BROKEN_RATE and now > before:
                bars[check], rise = bar, max(rise, now - before)
                fall += old - new if has_fallen else 0
        if bars:
            endings = frozenset(_ending(each) for each in ours if each.status != "ok")
            found.append((-rise, -fall, -len(ours), case_id, Symptom(bars, endings)))
    return {case_id: symptom for *_, case_id, symptom in sorted(found)}


def _mean(attempts: Sequence[Attempt], check: str) -> float:
    values = [value for each in attempts if (value := value_of(each, check)) is not None]
    return fmean(values) if values else math.nan


def _misses(attempt: Attempt, check: str, bar: float) -> bool:
    value = value_of(attempt, check)
    return mark(attempt, check) == "fail" or (value is not None and value < bar)


def _miss_rate(attempts: Sequence[Attempt], check: str, bar: float) -> float:
    """An edit can make a case leave its recording, so that counts as a miss."""
    misses = [_misses(each, check, bar) or each.status == "diverged" for each in attempts]
    return fmean(misses) if misses else 0.0


def _ending(attempt: Attempt) -> str:
    if attempt.status != "error":
        return attempt.status
    first_line = (attempt.recording.error or "").partition("\n")[0]
    kind = first_line.partition(":")[0]
    return first_line.partition(" (at ")[0] if kind in _INCOMPLETE_CODE else kind
