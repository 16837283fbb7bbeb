"""Approving, correcting and rejecting traces."""

from pydantic import Field

from goldtrace_collector.api.access import Reader, Writer
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.responses import AsciiJsonResponse
from goldtrace_collector.api.routing import PagingDep, public_router
from goldtrace_collector.curation.reviews import Reviewer, ReviewRequest, ReviewService
from goldtrace_collector.request_model import RequestModel
from goldtrace_schemas.api.reviews import (
    Reviewed,
    ReviewList,
    ReviewStatus,
    TraceReviews,
)

router = public_router("Reviews", "/reviews", default_response_class=AsciiJsonResponse)


class UndoRequest(RequestModel):
    reviewer: Reviewer
    trace_id: str | None = Field(default=None, description="Without it, the last request's traces.")


@router.post("")
def review_traces(body: ReviewRequest, services: ServicesDep, caller: Writer) -> Reviewed:
    """Revises the reviewer's own review. If another's answer differs, the trace is disputed."""
    return Reviewed(traces=ReviewService(services, caller).give(body))


@router.post("/undo")
def undo_review(body: UndoRequest, services: ServicesDep, caller: Writer) -> Reviewed:
    """Takes back the reviewer's last review. Whatever it had replaced counts again."""
    return Reviewed(traces=ReviewService(services, caller).undo(body.reviewer, body.trace_id))


@router.get("")
def list_reviews(
    services: ServicesDep, caller: Reader, paging: PagingDep, status: ReviewStatus | None = None
) -> ReviewList:
    page = ReviewService(services, caller).page(status, paging.limit, paging.offset)
    total = sum(count for each, count in page.counts.items() if status in (None, each))
    return ReviewList(**dict(page), next_cursor=paging.next_cursor(total))


@router.get("/{trace_id}")
def get_reviews_of_trace(trace_id: str, services: ServicesDep, caller: Reader) -> TraceReviews:
    reviews = ReviewService(services, caller)
    return reviews.show([reviews.whole_id(trace_id)])[0]
