"""The review queue, and what has been reviewed."""

from fastapi import Response

from goldtrace_collector.curation.queue import QueueService
from goldtrace_collector.curation.reviews import ReviewService
from goldtrace_collector.web.filters import choices
from goldtrace_collector.web.page import PAGE_SIZE, Offset, Visit, VisitDep, page_router
from goldtrace_schemas.api.reviews import ReviewStatus

router = page_router()


@router.get("/review")
def review_queue(visit: VisitDep) -> Response:
    """Leases nothing itself, so that a prefetched link takes no trace from anybody."""
    return visit.render("review.html", counts=_counts(visit), choices=choices(visit))


@router.get("/reviews")
def list_reviews(
    visit: VisitDep, status: ReviewStatus | None = None, offset: Offset = 0
) -> Response:
    page = ReviewService(visit.services, visit.caller).page(status, PAGE_SIZE, offset)
    return visit.render(
        "reviews.html", page=page, counts=_counts(visit), status=status, offset=offset
    )


@router.get("/reviews/skipped")
def list_skipped(visit: VisitDep, offset: Offset = 0) -> Response:
    skips = QueueService(visit.services, visit.caller).skipped()[offset:][:PAGE_SIZE]
    inputs = visit.services.traces.input_previews(visit.project, {s.trace_id for s in skips})
    return visit.render(
        "skipped.html", skips=skips, inputs=inputs, counts=_counts(visit), offset=offset
    )


@router.get("/reviews/tabs")
def show_tabs(visit: VisitDep) -> Response:
    """The tabs alone, whose counts the queue keeps up to date."""
    return visit.render("parts/review_tabs.html", counts=_counts(visit), current="queue")


def _counts(visit: Visit) -> dict[str, int]:
    reviewed = ReviewService(visit.services, visit.caller).page(None, 0, 0).counts
    counts: dict[str, int] = {"reviewed": sum(reviewed.values())}
    counts["skipped"] = len(QueueService(visit.services, visit.caller).skipped())
    counts.update(reviewed.items())
    return counts
