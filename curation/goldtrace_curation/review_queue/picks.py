"""A trace that was chosen for review, and why."""

from typing import Literal, NamedTuple

Cause = Literal["error", "feedback", "flag", "outlier", "new_kind", "spread", "repeat", "asked"]


class Pick(NamedTuple):
    trace_id: str
    cause: Cause
    reason: str
