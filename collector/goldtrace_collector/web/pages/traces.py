"""Finding traces, and reading one."""

import re
from typing import Any

from fastapi import Response
from fastapi.responses import RedirectResponse

from goldtrace_collector.curation.reviews import ReviewService
from goldtrace_collector.store.conversations import turns_of
from goldtrace_collector.store.trace_filter import TraceFilter
from goldtrace_collector.store.traces import page_cursor
from goldtrace_collector.web.filters import choices, trace_filter
from goldtrace_collector.web.images import images_in
from goldtrace_collector.web.page import PAGE_SIZE, Visit, VisitDep, page_router
from goldtrace_collector.web.rendering import url
from goldtrace_collector.web.turns import TurnReader
from goldtrace_collector.web.waterfall import MAX_ROWS, repeated_messages, waterfall
from goldtrace_schemas.errors import NotFoundError

router = page_router()


@router.get("/traces")
def list_traces(visit: VisitDep) -> Response:
    if visit.query.keys() >= {"since", "period"}:
        return RedirectResponse(url("/traces", **(visit.query | {"period": ""})), 303)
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
    return visit.render("trace.html", **_review_panel(visit, trace_id))


@router.get("/traces/{trace_id}/review-panel")
def show_review_panel(trace_id: str, visit: VisitDep) -> Response:
    """The trace and its review form alone, which the queue swaps in."""
    return visit.render("parts/review_panel.html", **_review_panel(visit, trace_id))


@router.get("/traces/{trace_id}/review-form")
def show_review_form(trace_id: str, visit: VisitDep) -> Response:
    """The review form alone, which a turn of a conversation unfolds to."""
    return visit.render("parts/verdict.html", **_review_panel(visit, trace_id))


@router.get("/traces/{trace_id}/spans/{span_id}")
def show_span(trace_id: str, span_id: str, visit: VisitDep) -> Response:
    """What a row of the waterfall unfolds to."""
    trace = visit.services.traces.get(visit.project, trace_id)
    for row in waterfall(trace, None):
        if row.step.span.span_id == span_id:
            call = row.model_call
            return visit.render(
                "parts/span.html",
                row=row,
                repeated=repeated_messages(trace, call) if call else 0,
                images=list(dict.fromkeys(images_in(row.step.span.attributes))) if call else [],
            )
    raise NotFoundError(f"The trace has no span {span_id}.")


def _review_panel(visit: Visit, trace_id: str) -> dict[str, Any]:
    traces = visit.services.traces
    trace = traces.get(visit.project, trace_id)
    [reviews] = ReviewService(visit.services, visit.caller).show([trace.trace_id or ""])
    turn_ids, place, previous, reader = [], 0, None, TurnReader()
    if trace.conversation:
        wanted = TraceFilter.model_validate({"conversation": trace.conversation})
        turn_ids = [turn.trace_id for turn in turns_of(traces, visit.project, wanted)]
        place = turn_ids.index(trace.trace_id) if trace.trace_id in turn_ids else 0
        # The turn before is shown for context, and the one before that tells what was new in it.
        for earlier in traces.get_many(visit.project, turn_ids[max(place - 2, 0) : place]).values():
            previous = reader.read(earlier)
    return {
        "trace": trace,
        "turn": reader.read(trace),
        "previous": previous,
        "turn_ids": turn_ids,
        "place": place,
        "rows": waterfall(trace, None if visit.query.get("whole") == "spans" else MAX_ROWS),
        "reviews": reviews,
    }
