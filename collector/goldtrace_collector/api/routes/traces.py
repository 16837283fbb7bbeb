"""Listing traces, and reading one."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Query, Response

from goldtrace_collector.api.access import Reader
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.responses import AsciiJsonResponse
from goldtrace_collector.api.routing import public_router
from goldtrace_collector.store.trace_filter import TraceFilter
from goldtrace_collector.store.traces import page_cursor
from goldtrace_schemas.api.traces import ListedTrace, TraceList
from goldtrace_schemas.summary import TraceSummary
from goldtrace_schemas.trace import Trace, Usage

router = public_router("Traces", "/traces")


@router.get("")
def list_traces(
    wanted: Annotated[TraceFilter, Query()], caller: Reader, services: ServicesDep
) -> TraceList:
    found = services.traces.list(
        caller.project, wanted.model_copy(update={"limit": wanted.limit + 1})
    )
    page = found[: wanted.limit]
    return TraceList(
        traces=[_listed(summary) for summary in page],
        next_cursor=page_cursor(page[-1]) if len(found) > len(page) else None,
    )


@router.get("/{trace_id}", response_model=Trace)
def get_trace(trace_id: str, caller: Reader, services: ServicesDep) -> Response:
    """Takes a whole id or a unique prefix."""
    return AsciiJsonResponse(services.traces.get(caller.project, trace_id).model_dump(mode="json"))


def _listed(summary: TraceSummary) -> ListedTrace:
    fields = asdict(summary)
    fields["usage"] = {name: fields[name] for name in Usage.model_fields if name in fields}
    fields["started_at"] = datetime.fromtimestamp(summary.start_ns / 1e9, UTC)
    return ListedTrace.model_validate(fields, extra="ignore")
