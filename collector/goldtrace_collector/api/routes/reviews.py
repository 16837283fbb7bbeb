"""Approving, correcting and rejecting traces."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from goldtrace_collector.api.access import Reader, Writer
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.responses import AsciiJsonResponse
from goldtrace_collector.api.routing import public_router
from goldtrace_collector.curation.reviews import (
    Reviewer,
    ReviewPage,
    ReviewRequest,
    ReviewService,
    TraceReviews,
)
from goldtrace_collector.request_model import RequestModel
from goldtrace_curation.reviews import ReviewStatus

router = public_router("Reviews", "/reviews", default_response_class=AsciiJsonResponse)


class UndoRequest(RequestModel):
    reviewer: Reviewer
    trace_id: str | None = Field(default=None, description="Without it, the last request's traces.")


@router.post("")
def review_traces(body: ReviewRequest, services: ServicesDep, caller: Writer) -> list[TraceReviews]:
    """Replaces the reviewer's own earlier review. If another's differs, the trace is disputed."""
    return ReviewService(services, caller).give(body)


@router.post("/undo")
def undo_review(body: UndoRequest, services: ServicesDep, caller: Writer) -> list[TraceReviews]:
    """Takes back the reviewer's last review. Whatever it had replaced counts again."""
    return ReviewService(services, caller).undo(body.reviewer, body.trace_id)


@router.get("")
def list_reviews(
    services: ServicesDep,
    caller: Reader,
    status: ReviewStatus | None = None,
    limit: Annotated[int, Query(ge=0, le=1000)] = 50,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> ReviewPage:
    return ReviewService(services, caller).page(status, limit, offset)


@router.get("/{trace_id}")
def get_reviews_of_trace(trace_id: str, services: ServicesDep, caller: Reader) -> TraceReviews:
    reviews = ReviewService(services, caller)
    return reviews.show([reviews.whole_id(trace_id)])[0]
