"""Reviews of traces, and the queue that hands traces to reviewers."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from goldtrace_schemas.api.common import Page
from goldtrace_schemas.case import Action, ReviewVerdict
from goldtrace_schemas.model import Model
from goldtrace_schemas.trace import Trace

ReviewStatus = Literal["unreviewed", "approved", "corrected", "rejected", "disputed"]


class Remarks(Model):
    """All that a reviewer may add to a verdict."""

    note: str | None = None
    expected: Any = Field(default=None, description="The output that would have been right.")
    expected_behavior: str | None = Field(
        default=None, description="What a good answer does, in words, for a judge to check."
    )
    expected_actions: list[Action] | None = Field(
        default=None, description="The writes that would have been right. Empty means none."
    )
    tags: list[str] = Field(default_factory=list)
    critical: bool = False


class Revision(Remarks):
    """What a reviewer changes. Fields that are left out stay as in their last review."""

    verdict: ReviewVerdict | None = Field(
        default=None,
        description="Left out, it stays. With a better answer, any verdict is a correction.",
    )
    add_tags: list[str] = Field(default_factory=list, description="Unlike `tags`, keeps your own.")
    remove_tags: list[str] = Field(default_factory=list, description="Whoever gave them.")
    remove_critical: bool = Field(default=False, description="Whoever made the mark.")


Cause = Literal["error", "feedback", "flag", "outlier", "new_kind", "spread", "repeat", "asked"]


class ShownReview(Remarks):
    number: int = Field(description="Its place among all of the project's reviews.")
    reviewer: str
    verdict: ReviewVerdict | None = Field(description="Null if it only changed tags or marks.")
    at: datetime
    counts: bool = Field(description="False once a later review has replaced or overruled it.")


class TraceReviews(Model):
    trace_id: str
    input_preview: str | None = Field(description="Null once the trace is no longer stored.")
    status: ReviewStatus
    reviews: list[ShownReview] = Field(description="Oldest first; undone ones are left out.")
    tags: list[str] = Field(description="Those of all reviewers, less any that were removed.")
    critical: bool = Field(description="Some reviewer has marked it, and nobody took that off.")
    erased: bool = Field(description="The remarks were erased along with the trace.")


class ReviewPage(Model):
    counts: dict[ReviewStatus, int] = Field(description="Of all reviewed traces, by status.")
    traces: list[TraceReviews] = Field(description="Last reviewed first.")


class Offer(Model):
    trace: Trace
    cause: Cause
    reason: str = Field(description="Why this trace was picked, in a sentence.")
    leased_until: datetime = Field(description="Until then, no other reviewer is handed it.")


class NextReply(Model):
    offer: Offer | None = Field(description="Null when nothing is left to review.")


class Flag(Model):
    trace_id: str = Field(description="A whole id.")
    reason: str = Field(min_length=1, max_length=1000)


class FlagReply(Model):
    flagged: int
    unknown: list[str] = Field(description="Ids that no stored trace has. These are not flagged.")


class Reviewed(Model):
    traces: list[TraceReviews]


class ReviewList(ReviewPage, Page):
    pass
