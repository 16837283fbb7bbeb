"""Traces in and out as OTLP JSON Lines."""

from itertools import chain
from typing import Annotated

from fastapi import Query, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from goldtrace_collector.api.access import Reader, Writer
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.routing import internal_router
from goldtrace_collector.ingest.http import read_body
from goldtrace_collector.log.deletion_ledger import deleted_among
from goldtrace_collector.log.span_rows import to_span
from goldtrace_collector.services import Services
from goldtrace_collector.store.batching import key_batches
from goldtrace_collector.store.spans import span_pages
from goldtrace_schemas.json_size import require_few_values
from goldtrace_schemas.span import Span
from goldtrace_traces.importers import otlp_lines, read_otlp_lines

MAX_EXPORTED = 100

router = internal_router("/trace-files")


@router.post("")
async def import_traces(request: Request, caller: Writer, services: ServicesDep) -> dict[str, int]:
    """Takes all of the body's spans or none. `new_spans` leaves out those already stored,
    and the `deleted_spans`, whose traces were deleted for good."""
    with services.intake.admission.request() as hold:
        body = await read_body(request, services.intake.admission, hold)
        return await run_in_threadpool(_accept, services, caller.project, body)


@router.get("")
def export_traces(
    trace_id: Annotated[list[str], Query(max_length=MAX_EXPORTED)],
    caller: Reader,
    services: ServicesDep,
) -> Response:
    """The spans and log records of the traces with these whole ids. Unknown ids are left out."""
    found = services.traces.select(
        caller.project, "trace_id", "trace_id IN %(ids)s", {"ids": trace_id}
    )
    lines = (
        otlp_lines([to_span(row) for row in page[wanted]])
        for page in span_pages(services.store, caller.project, [each for (each,) in found])
        for wanted in trace_id
        if wanted in page
    )
    # Reading the first page now lets a store that is down be a refusal, not a broken reply.
    return StreamingResponse(chain([next(lines, b"")], lines), media_type="application/jsonl")


def _accept(services: Services, project: str, body: bytes) -> dict[str, int]:
    require_few_values(body, "The request")
    spans = read_otlp_lines(body)
    stored = {
        (trace_id, span_id)
        for batch in key_batches({span.trace_id for span in spans})
        for trace_id, span_id in services.store.query(
            "SELECT trace_id, span_id FROM spans "
            "WHERE project = %(project)s AND trace_id IN %(ids)s",
            {"project": project, "ids": batch},
        )
    }
    distinct = {(span.trace_id, span.span_id): span for span in spans}
    deleted = deleted_among(services.ledger, project, (span.trace_id for span in spans))
    refused = [span for span in distinct.values() if span.trace_id in deleted]
    new = [s for key, s in distinct.items() if key not in stored and s.trace_id not in deleted]
    services.intake.accept(project, new)
    return {"new_spans": _count(new), "deleted_spans": _count(refused)}


def _count(spans: list[Span]) -> int:
    return sum(span.kind != "log" for span in spans)
