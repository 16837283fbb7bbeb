"""Read as text the streamed answers that release 0.1 stored as lists of chunks.

The stored cases and baselines stay as they are, with their hashes. Only what is scored changes.
"""

from collections.abc import Callable, Sequence
from typing import Any

from goldtrace_replay.baselines.frozen import OUTDATED
from goldtrace_replay.gate.procedure import AttemptRequest
from goldtrace_schemas.attempt import Attempt, Outcome
from goldtrace_schemas.case import Case
from goldtrace_schemas.streams import guess_text, text_of
from goldtrace_schemas.trace import Recording

Score = Callable[[Sequence[tuple[AttemptRequest, Outcome]]], list[Attempt]]


def with_text_output(recording: Recording) -> Recording:
    if recording.streamed is not None or not isinstance(recording.output, list):
        return recording
    text = guess_text(recording.output, recording.replies())
    if text is None:
        return recording
    return recording.model_copy(update={"output": text, "streamed": True})


def with_text_expected(case: Case, answer: Recording) -> Case:
    """Beside an answer that was streamed, any list of chunks that the case expects is a text."""
    has_lists = any(isinstance(each, list) for each in (case.expected, *case.expected_any))
    if not has_lists or not isinstance(answer.output, str):
        return case
    recorded = case.recorded or Recording()
    if recorded.streamed is not None:
        return case

    def joined(value: Any) -> Any:
        if not isinstance(value, list):
            return value
        text = text_of(value) if answer.streamed else guess_text(value, recorded.replies())
        return value if text is None else text

    accepted = [joined(each) for each in case.expected_any]
    return case.model_copy(update={"expected": joined(case.expected), "expected_any": accepted})


def scored_as_text(frozen: Sequence[Attempt], cases: Sequence[Case], score: Score) -> list[Attempt]:
    """Score again the frozen attempts that 0.1 scored as chunks.

    A frozen attempt keeps no calls, so the case's recording stands in for them.
    """
    by_id = {case.id: case for case in cases}
    stale = []
    for attempt in frozen:
        case, kept = by_id[attempt.case_id], attempt.recording
        if attempt.status != "ok" or kept.streamed is not None or not isinstance(kept.output, list):
            continue
        recording = (case.recorded or Recording()).model_copy(
            update={"output": kept.output, "error": None, "streamed": None}
        )
        if (recording := with_text_output(recording)).streamed:
            request = AttemptRequest(case, "baseline", attempt.index)
            stale.append((request, Outcome(status="ok", recording=recording)))
    fresh = {(each.case_id, each.index): each for each in (score(stale) if stale else ())}
    return [_updated(attempt, fresh.get((attempt.case_id, attempt.index))) for attempt in frozen]


def _updated(attempt: Attempt, fresh: Attempt | None) -> Attempt:
    if fresh is None:
        return attempt
    scores = {
        name: kept if kept == OUTDATED else fresh.scores.get(name, kept)
        for name, kept in attempt.scores.items()
    }
    recording = attempt.recording.model_copy(update={"output": fresh.recording.output})
    return attempt.model_copy(update={"scores": scores, "recording": recording})
