"""How much is stored, and how much is still on its way."""

from goldtrace_collector.api.access import Reader
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.routing import public_router
from goldtrace_collector.log.base import Stream
from goldtrace_schemas.api.operations import Status

router = public_router("Health")


@router.get("/status")
def get_status(caller: Reader, services: ServicesDep) -> Status:
    # Read first, so that a lag of 0 vouches for the counts.
    lag = services.log.lag(Stream.SPANS)
    traces, spans = services.traces.count(caller.project)
    return Status(spans=spans, traces=traces, lag=lag)
