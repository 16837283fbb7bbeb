"""Listing traces, and reading one."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Query, Response
from pydantic import Field

from goldtrace_collector.api.access import Reader
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.responses import AsciiJsonResponse
from goldtrace_collector.api.routing import Page, public_router
from goldtrace_collector.store.trace_filter import TraceFilter
from goldtrace_collector.store.traces import page_cursor
from goldtrace_schemas.model import Model
from goldtrace_schemas.summary import TraceSummary
from goldtrace_schemas.trace import Trace, Usage

router = public_router("Traces", "/traces")


class ListedTrace(Model):
    """A field holds what the whole trace has under the same name."""

    trace_id: str
    started_at: datetime
    workflow: str | None
    version: str | None
    input_preview: str
    output_preview: str
    error: str | None
    complete: bool
    latency_ms: float | None
    usage: Usage
    cost_usd: float | None
    models: list[str]
    user: str | None
    conversation: str | None
    tags: list[str]
    feedback_score: float | None = Field(description="The latest.")
    span_count: int


class TraceList(Page):
    traces: list[ListedTrace] = Field(description="Newest first.")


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
    fields["usage"] = {name: fields[name] for name in Usage.model_fields}
    fields["started_at"] = datetime.fromtimestamp(summary.start_ns / 1e9, UTC)
    return ListedTrace.model_validate(fields, extra="ignore")
