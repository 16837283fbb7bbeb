"""One execution of one version of a workflow on one case."""

from typing import Literal

from pydantic import Field

from goldtrace_schemas.model import Model
from goldtrace_schemas.score import Score
from goldtrace_schemas.trace import Recording

Arm = Literal["candidate", "baseline"]

# error, timeout and crash are the workflow's failures. diverged (a tool call that the recording
# lacks) and fault (Goldtrace's own, or a refused connection) say nothing of its quality.
AttemptStatus = Literal["ok", "error", "timeout", "crash", "diverged", "fault"]


class Outcome(Model):
    """What running a case gave. `recording.error` explains any status but `ok`."""

    status: AttemptStatus
    recording: Recording


class Attempt(Outcome):
    case_id: str
    arm: Arm
    index: int  # counts this case's attempts on this arm, from 0
    rerun: bool = False  # made to confirm a result; never part of a displayed rate
    scores: dict[str, Score] = Field(default_factory=dict)


def outcome_of(recorded: Recording) -> Outcome:
    return Outcome(status="ok" if recorded.error is None else "error", recording=recorded)
