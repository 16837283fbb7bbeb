"""A trace that was chosen for review, and why."""

from typing import NamedTuple

from goldtrace_schemas.api.reviews import Cause


class Pick(NamedTuple):
    trace_id: str
    cause: Cause
    reason: str
