"""Which cases of a run broke, and whether a new attempt fails in the same way."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from goldtrace_replay.gate.evidence import COMPLETED, mark
from goldtrace_schemas.attempt import Attempt

# Half of a change often raises one of these, so only the very same message is the same failure.
_INCOMPLETE_CODE = ("NameError", "AttributeError", "ImportError", "ModuleNotFoundError")
_BROKEN_RATE = 0.5


@dataclass(frozen=True)
class Symptom:
    checks: Sequence[str]  # those on which the case got worse
    endings: frozenset[str]  # how the run's attempts ended, where that was not with an output

    def shown_by(self, attempt: Attempt) -> bool | None:
        """None means that the attempt shows nothing, as when it ends in an unrelated error."""
        if attempt.status != "ok":
            return True if _ending(attempt) in self.endings else None
        marks = {mark(attempt, check) for check in self.checks}
        return True if "fail" in marks else None if "unscored" in marks else False


def broken_cases(attempts: Iterable[Attempt], checks: Sequence[str]) -> dict[str, Symptom]:
    """Give the cases that failed at least every other time, and more often than the baseline.

    The clearest come first. A case that the baseline has no result for is taken to have passed.
    """
    sides: dict[str, tuple[list[Attempt], list[Attempt]]] = defaultdict(lambda: ([], []))
    for attempt in attempts:
        if attempt.status != "fault":
            sides[attempt.case_id][attempt.arm == "baseline"].append(attempt)
    found = []
    for case_id, (ours, theirs) in sides.items():
        rises = {
            check: now - before
            for check in (COMPLETED, *checks)
            if (now := _miss_rate(ours, check)) >= _BROKEN_RATE
            and now > (before := _miss_rate(theirs, check))
        }
        if rises:
            endings = {_ending(each) for each in ours if each.status != "ok"}
            symptom = Symptom([*rises], frozenset(endings))
            found.append((-max(rises.values()), -len(ours), case_id, symptom))
    return {case_id: symptom for *_, case_id, symptom in sorted(found)}


def _miss_rate(attempts: Sequence[Attempt], check: str) -> float:
    """An edit can make a case leave its recording, so that counts as a miss."""
    misses = [mark(each, check) == "fail" or each.status == "diverged" for each in attempts]
    return fmean(misses) if misses else 0.0


def _ending(attempt: Attempt) -> str:
    if attempt.status != "error":
        return attempt.status
    first_line = (attempt.recording.error or "").partition("\n")[0]
    kind = first_line.partition(":")[0]
    return first_line.partition(" (at ")[0] if kind in _INCOMPLETE_CODE else kind
