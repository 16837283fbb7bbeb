"""Listing traces, and reading one."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from goldtrace_collector.api.access import Reader
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.responses import AsciiJsonResponse
from goldtrace_collector.store.trace_filter import TraceFilter
from goldtrace_collector.store.traces import page_cursor
from goldtrace_schemas.summary import TraceSummary
from goldtrace_schemas.trace import Trace

router = APIRouter(prefix="/api/v1/traces", tags=["Traces"])


@router.get("")
def list_traces(
    wanted: Annotated[TraceFilter, Query()], caller: Reader, services: ServicesDep
) -> dict[str, Any]:
    """`traces`, newest first, and the `next_cursor`, which is null on the last page."""
    found = services.traces.list(
        caller.project, wanted.model_copy(update={"limit": wanted.limit + 1})
    )
    page = found[: wanted.limit]
    return {
        "traces": [_listed(summary) for summary in page],
        "next_cursor": page_cursor(page[-1]) if len(found) > len(page) else None,
    }


@router.get("/{trace_id}", response_model=Trace)
def get_trace(trace_id: str, caller: Reader, services: ServicesDep) -> Response:
    """Takes a whole id or a unique prefix."""
    return AsciiJsonResponse(services.traces.get(caller.project, trace_id).model_dump(mode="json"))


def _listed(summary: TraceSummary) -> dict[str, Any]:
    return asdict(summary) | {"started_at": datetime.fromtimestamp(summary.start_ns / 1e9, UTC)}
