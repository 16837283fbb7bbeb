"""Finding traces, and reading one."""

import re
from typing import Any

from fastapi import Response
from fastapi.responses import RedirectResponse

from goldtrace_collector.curation.datasets import DatasetReader
from goldtrace_collector.curation.reviews import ReviewService
from goldtrace_collector.store.traces import page_cursor
from goldtrace_collector.web.filters import choices, trace_filter
from goldtrace_collector.web.page import PAGE_SIZE, Visit, VisitDep, page_router
from goldtrace_collector.web.waterfall import waterfall
from goldtrace_schemas.errors import NotFoundError

router = page_router()


@router.get("/traces")
def list_traces(visit: VisitDep) -> Response:
    wanted = trace_filter(visit.query)
    traces = visit.services.traces
    pasted = (wanted.search or "").strip().lower()
    if re.fullmatch("[0-9a-f]{32}", pasted) and traces.get_many(visit.project, [pasted]):
        return RedirectResponse(f"/traces/{pasted}", 303)
    found = traces.list(visit.project, wanted.model_copy(update={"limit": PAGE_SIZE + 1}))
    shown = found[:PAGE_SIZE]
    reviews = ReviewService(visit.services, visit.caller).show([each.trace_id for each in shown])
    return visit.render(
        "traces.html",
        rows=list(zip(shown, reviews, strict=True)),
        older=page_cursor(shown[-1]) if len(found) > PAGE_SIZE else None,
        choices=choices(visit),
    )


@router.get("/traces/{trace_id}")
def show_trace(trace_id: str, visit: VisitDep) -> Response:
    return visit.render(
        "trace.html", datasets=dataset_names(visit), **_review_panel(visit, trace_id)
    )


@router.get("/traces/{trace_id}/review-panel")
def show_review_panel(trace_id: str, visit: VisitDep) -> Response:
    """The trace and its review form alone, which the queue swaps in."""
    return visit.render("parts/review_panel.html", **_review_panel(visit, trace_id))


@router.get("/traces/{trace_id}/spans/{span_id}")
def show_span(trace_id: str, span_id: str, visit: VisitDep) -> Response:
    """What a row of the waterfall unfolds to."""
    for row in waterfall(visit.services.traces.get(visit.project, trace_id)):
        if row.step.span.span_id == span_id:
            return visit.render("parts/span.html", row=row)
    raise NotFoundError(f"The trace has no span {span_id}.")


def dataset_names(visit: Visit) -> list[str]:
    """The one that changed last comes first."""
    newest = DatasetReader(visit.services, visit.project).newest()
    return [each.added.name for each in sorted(newest, key=lambda each: each.at, reverse=True)]


def _review_panel(visit: Visit, trace_id: str) -> dict[str, Any]:
    trace = visit.services.traces.get(visit.project, trace_id)
    [reviews] = ReviewService(visit.services, visit.caller).show([trace.trace_id or ""])
    return {"trace": trace, "rows": waterfall(trace), "reviews": reviews}
