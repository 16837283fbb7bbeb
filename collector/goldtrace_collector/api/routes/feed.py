"""Following a workflow's traces as they arrive."""

from typing import Annotated

from fastapi import Query, Response

from goldtrace_collector.api.access import Reader
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.responses import AsciiJsonResponse
from goldtrace_collector.api.routing import internal_router
from goldtrace_collector.feed import FeedRequest, read_feed
from goldtrace_schemas.api.traces import FeedPage
from goldtrace_schemas.trace import Trace

_MOST_TRACES = 100

router = internal_router("/feed")


@router.get("")
def follow_traces(
    wanted: Annotated[FeedRequest, Query()], caller: Reader, services: ServicesDep
) -> FeedPage:
    """Traces that have been quiet for two seconds. One comes again when more of it arrives."""
    return read_feed(services, caller.project, wanted)


@router.get("/traces", response_model=list[Trace])
def get_traces(
    trace_id: Annotated[list[str], Query(max_length=_MOST_TRACES)],
    caller: Reader,
    services: ServicesDep,
) -> Response:
    """Several traces by whole id, without their spans. Unknown ids are left out."""
    found = services.traces.get_many(caller.project, trace_id).values()
    return AsciiJsonResponse([trace.model_dump(mode="json", exclude={"spans"}) for trace in found])
