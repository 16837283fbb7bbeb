"""The attempts that the gate has seen, by case."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from goldtrace_schemas.attempt import Arm, Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.score import ScoreStatus
from goldtrace_schemas.trace import Recording

UNKNOWN_STATUSES = ("diverged", "fault")
FAILURES_TO_BREAK = 10

# The name of the check that a run of the workflow ended without an error.
COMPLETED = "completed"


def is_known(attempt: Attempt | None) -> bool:
    return attempt is not None and attempt.status not in UNKNOWN_STATUSES


def tokens_used(recording: Recording) -> int:
    return recording.usage.input_tokens + recording.usage.output_tokens


def mark(attempt: Attempt | None, check: str) -> ScoreStatus:
    """Say how an attempt did on one check. One that was never made is as unknown as a fault."""
    if attempt is None or attempt.status in UNKNOWN_STATUSES:
        return "unscored"
    if check == COMPLETED:
        return "pass" if attempt.status == "ok" else "fail"
    score = attempt.scores.get(check)
    if score is None or score.status == "skipped":
        return "skipped"
    return score.status if attempt.status == "ok" else "fail"


def overall_mark(attempt: Attempt | None, checks: Iterable[str]) -> ScoreStatus:
    if (completed := mark(attempt, COMPLETED)) != "pass":
        return completed
    marks = {mark(attempt, check) for check in checks}
    worst_first: tuple[ScoreStatus, ...] = ("fail", "unscored", "pass")
    return next((status for status in worst_first if status in marks), "skipped")


def failure_kinds(attempt: Attempt | None, check: str) -> Sequence[str]:
    score = attempt.scores.get(check) if attempt else None
    return score.failures if score and score.status == "fail" else ()


def value_of(attempt: Attempt | None, check: str) -> float | None:
    score = attempt.scores.get(check) if attempt else None
    return score.value if score and mark(attempt, check) == "pass" else None


def judged(attempt: Attempt | None, check: str) -> str | None:
    score = attempt.scores.get(check) if attempt else None
    return score.judged if score else None


def distinct(attempts: Iterable[Attempt | None], check: str) -> Iterator[Attempt | None]:
    """A judge's verdict on identical outputs is one observation, however often it is repeated."""
    seen = set()
    for attempt in attempts:
        key = judged(attempt, check)
        if key is None or key not in seen:
            seen.add(key)
            yield attempt


@dataclass(slots=True)
class CaseAttempts:
    """All that both versions did with one case, by the index of the attempt."""

    case: Case
    asked: int  # indexes below this were asked for, though a sampler may not have given them
    # The candidate's indexes below this are compared with the baseline. Later ones were asked
    # for because it failed, so they would bias a rate.
    depth: int
    is_frozen: bool  # the baseline's attempts were all made beforehand
    candidate: dict[int, Attempt] = field(default_factory=dict)
    baseline: dict[int, Attempt] = field(default_factory=dict)
    critical_indexes: range = range(0)

    def add(self, attempt: Attempt) -> None:
        (self.candidate if attempt.arm == "candidate" else self.baseline)[attempt.index] = attempt

    def compared(self, arm: Arm) -> list[Attempt | None]:
        if arm == "baseline" and self.is_frozen:
            return list(self.baseline.values())
        made = self.candidate if arm == "candidate" else self.baseline
        return list(map(made.get, range(self.depth)))

    def failure_streak(self, check: str) -> tuple[int, int]:
        """The candidate's failures and how many are distinct; none if it ever got through."""
        failures = []
        for attempt in self.candidate.values():
            status = mark(attempt, check)
            if status == "fail":
                failures.append(attempt)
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
        """Whether the baseline passed the case, at least as often as it failed it."""
        marks = [mark(attempt, check) for attempt in self.baseline.values()]
        passed = marks.count("pass") + marks.count("skipped")
        return passed >= max(1, marks.count("fail"))
