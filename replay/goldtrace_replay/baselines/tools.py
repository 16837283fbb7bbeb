"""What a baseline knows about the workflow's tools, and a candidate is held to."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

from pydantic import Field

from goldtrace_replay.candidates.info import StepInfo
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.model import Model
from goldtrace_schemas.trace import Recording, Rung, ToolCall


class RewordedShare(Model):
    """How many attempts needed the reworded rung, out of how many."""

    needed: int
    attempts: int


class BaselineTools(Model):
    # The tools that gave their recorded results offline, and so run for real.
    local: list[str] = Field(default_factory=list)
    reworded: RewordedShare | None = None
    # The results that `on_miss: live` fetched while the baseline was frozen, by case id.
    learnt: dict[str, Recording] = Field(default_factory=dict)


def calls_of(attempt: Attempt) -> list[ToolCall]:
    return [*attempt.recording.tool_calls, *attempt.recording.retrievals]


def count_rungs(attempts: Iterable[Attempt]) -> dict[Rung, int]:
    """Count the calls of the attempts that a run's rates stand on, from the top rung down."""
    counts = Counter(
        call.answered_from for each in attempts if not each.rerun for call in calls_of(each)
    )
    return {rung: counts[rung] for rung in get_args(Rung) if counts[rung]}


def reworded_share(attempts: Iterable[Attempt]) -> RewordedShare:
    needed = [
        any(call.answered_from == "reworded" for call in calls_of(attempt))
        for attempt in attempts
        if not attempt.rerun
    ]
    return RewordedShare(needed=sum(needed), attempts=len(needed))


def learnt_live(
    attempts: Sequence[Attempt], steps: Mapping[str, StepInfo], known: Mapping[str, Recording]
) -> dict[str, Recording]:
    """Add to `known` each call that missed its recording and then ran live without an error."""
    calls = {case_id: list(recording.tool_calls) for case_id, recording in known.items()}
    seen = set()
    for attempt in attempts:
        for call in calls_of(attempt):
            missed = call.name in steps and steps[call.name].policy == "recorded"
            key = (attempt.case_id, call.name, call.function, repr(call.arguments))
            if missed and call.answered_from == "live" and call.error is None and key not in seen:
                seen.add(key)
                kept = {name: getattr(call, name) for name in ToolCall.model_fields}
                calls.setdefault(attempt.case_id, []).append(ToolCall(**kept | {"span_id": None}))
    return {case_id: Recording(tool_calls=calls[case_id]) for case_id in sorted(calls)}
