"""Reviewing traces, and the queue that says which to review next."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

from goldtrace.client.api import Section, given, parse, segment
from goldtrace_schemas.api.reviews import (
    FlagReply,
    NextReply,
    Offer,
    Reviewed,
    ReviewList,
    ReviewStatus,
    TraceReviews,
)
from goldtrace_schemas.case import Action, ReviewVerdict


class RemarkFields(TypedDict, total=False):
    """What a reviewer may add to a verdict. What is left out stays as in their last review."""

    note: str | None
    expected: Any
    expected_behavior: str | None
    expected_actions: Sequence[Action | Mapping[str, Any]] | None
    tags: Sequence[str]
    add_tags: Sequence[str]
    remove_tags: Sequence[str]
    critical: bool
    remove_critical: bool


class Reviews(Section):
    def give(
        self,
        trace_ids: Sequence[str],
        verdict: ReviewVerdict | None = None,
        *,
        reviewer: str,
        resolve: bool = False,
        only_unreviewed: bool = False,
        **remarks: Unpack[RemarkFields],
    ) -> list[TraceReviews]:
        """Revise this reviewer's review of traces. Without a verdict, the verdict stays.

        `resolve` overrules other reviewers. With `only_unreviewed`, a trace that has a verdict
        keeps it.
        """
        request = {"trace_ids": trace_ids, "verdict": verdict, "reviewer": reviewer, **remarks}
        if actions := remarks.get("expected_actions"):
            request["expected_actions"] = [dict(action) for action in actions]
        reply = self._api.post(
            "/reviews", {**request, "resolve": resolve, "only_unreviewed": only_unreviewed}
        )
        return parse(Reviewed, reply).traces

    def undo(self, trace_id: str | None = None, *, reviewer: str) -> list[TraceReviews]:
        """Take back the reviewer's last review of a trace, or all of their last request."""
        reply = self._api.post("/reviews/undo", {"reviewer": reviewer, "trace_id": trace_id})
        return parse(Reviewed, reply).traces

    def get(self, trace_id: str) -> TraceReviews:
        return parse(TraceReviews, self._api.get(f"/reviews/{segment(trace_id)}"))

    def page(
        self, status: ReviewStatus | None = None, *, limit: int = 50, cursor: str | None = None
    ) -> ReviewList:
        """List reviewed traces, the last reviewed first. Pass `next_cursor` for the next page."""
        reply = self._api.get("/reviews", status=status, limit=limit, cursor=cursor)
        return parse(ReviewList, reply)


class Queue(Section):
    def next(
        self,
        reviewer: str,
        *,
        workflow: str | None = None,
        repeats: bool = False,
        trace_id: str | None = None,
    ) -> Offer | None:
        """Lease the trace most worth reviewing, or go back to `trace_id`. None if none is left."""
        request = given(reviewer=reviewer, workflow=workflow, repeats=repeats, trace_id=trace_id)
        return parse(NextReply, self._api.post("/queue/next", request)).offer

    def skip(self, reviewer: str, trace_id: str) -> None:
        """Stop handing this trace to this reviewer. Others still get it."""
        self._api.post("/queue/skip", {"reviewer": reviewer, "trace_id": trace_id})

    def unskip(self, trace_ids: Sequence[str]) -> None:
        """Put traces back in the queue of whoever skipped them."""
        self._api.post("/queue/unskip", {"trace_ids": trace_ids})

    def release(self, reviewer: str) -> None:
        """Put the reviewer's leased trace back in the queue."""
        self._api.post("/queue/release", {"reviewer": reviewer})

    def flag(self, reasons: Mapping[str, str]) -> FlagReply:
        """Move traces to the front of the queue, given a reason for each whole id."""
        flags = [{"trace_id": trace_id, "reason": reason} for trace_id, reason in reasons.items()]
        return parse(FlagReply, self._api.post("/queue/flags", {"flags": flags}))
