"""The review queue, and what has been reviewed."""

from fastapi import Response

from goldtrace_collector.curation.reviews import ReviewService
from goldtrace_collector.web.filters import choices
from goldtrace_collector.web.page import PAGE_SIZE, Offset, VisitDep, page_router
from goldtrace_collector.web.pages.traces import dataset_names
from goldtrace_schemas.api.reviews import ReviewStatus

router = page_router()


@router.get("/review")
def review_queue(visit: VisitDep) -> Response:
    """Leases nothing itself, so that a prefetched link takes no trace from anybody."""
    counts = ReviewService(visit.services, visit.caller).page(None, 0, 0).counts
    return visit.render(
        "review.html", counts=counts, choices=choices(visit), datasets=dataset_names(visit)
    )


@router.get("/reviews")
def list_reviews(
    visit: VisitDep, status: ReviewStatus | None = None, offset: Offset = 0
) -> Response:
    page = ReviewService(visit.services, visit.caller).page(status, PAGE_SIZE, offset)
    return visit.render(
        "reviews.html",
        page=page,
        status=status,
        offset=offset,
        datasets=dataset_names(visit),
    )
