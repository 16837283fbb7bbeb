"""The draws that the gate has seen, by case."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from goldtrace_schemas.case import Case
from goldtrace_schemas.draw import Draw
from goldtrace_schemas.score import ScoreStatus
from goldtrace_schemas.trace import Recording

UNKNOWN_STATUSES = ("diverged", "fault")
FAILURES_TO_BREAK = 10

# The name of the check that a run of the workflow ended without an error.
COMPLETED = "completed"


def is_known(draw: Draw | None) -> bool:
    return draw is not None and draw.status not in UNKNOWN_STATUSES


def tokens_used(recording: Recording) -> int:
    return recording.usage.input_tokens + recording.usage.output_tokens


def mark(draw: Draw | None, check: str) -> ScoreStatus:
    """What a draw says for one check. A draw that was never made is as unknown as a fault."""
    if draw is None or draw.status in UNKNOWN_STATUSES:
        return "unscored"
    if check == COMPLETED:
        return "pass" if draw.status == "ok" else "fail"
    score = draw.scores.get(check)
    if score is None or score.status == "skipped":
        return "skipped"
    return score.status if draw.status == "ok" else "fail"


def overall_mark(draw: Draw | None, checks: Iterable[str]) -> ScoreStatus:
    if (completed := mark(draw, COMPLETED)) != "pass":
        return completed
    marks = {mark(draw, check) for check in checks}
    worst_first: tuple[ScoreStatus, ...] = ("fail", "unscored", "pass")
    return next((status for status in worst_first if status in marks), "skipped")


def judged(draw: Draw | None, check: str) -> str | None:
    score = draw.scores.get(check) if draw else None
    return score.judged if score else None


def distinct(draws: Iterable[Draw | None], check: str) -> Iterator[Draw | None]:
    """A judge's verdict on identical outputs is one observation, however often it is repeated."""
    seen = set()
    for draw in draws:
        key = judged(draw, check)
        if key is None or key not in seen:
            seen.add(key)
            yield draw


@dataclass(slots=True)
class CaseDraws:
    case: Case
    asked: int  # indexes below this were asked for, though a sampler may not have given them
    pairs: int  # indexes below this enter the paired tests
    candidate: dict[int, Draw] = field(default_factory=dict)
    baseline: dict[int, Draw] = field(default_factory=dict)
    critical_indexes: range = range(0)

    def add(self, draw: Draw) -> None:
        (self.candidate if draw.arm == "candidate" else self.baseline)[draw.index] = draw

    def paired_marks(self, check: str) -> Iterator[tuple[int, ScoreStatus, ScoreStatus]]:
        """Index, candidate's mark and baseline's, for the pairs that are new observations."""
        ours_seen, theirs_seen = set(), set()
        for index in range(self.pairs):
            ours, theirs = self.candidate.get(index), self.baseline.get(index)
            our_key, their_key = judged(ours, check), judged(theirs, check)
            if our_key in ours_seen or their_key in theirs_seen:
                continue
            if our_key:
                ours_seen.add(our_key)
            if their_key:
                theirs_seen.add(their_key)
            yield index, mark(ours, check), mark(theirs, check)

    def failure_streak(self, check: str) -> tuple[int, int]:
        """The candidate's failures and how many are distinct; none if it ever got through."""
        failures = []
        for draw in self.candidate.values():
            status = mark(draw, check)
            if status == "fail":
                failures.append(draw)
            elif status != "unscored":
                return 0, 0
        return len(failures), sum(1 for _ in distinct(failures, check))

    def is_broken(self, check: str) -> bool:
        return self.failure_streak(check)[1] >= FAILURES_TO_BREAK

    def keeps_failing(self, check: str) -> bool:
        """Broken, or giving again an answer that the judge has already failed."""
        failures, observations = self.failure_streak(check)
        return failures > observations or observations >= FAILURES_TO_BREAK

    def baseline_passed(self, check: str) -> bool:
        return any(mark(draw, check) == "pass" for draw in self.baseline.values())
