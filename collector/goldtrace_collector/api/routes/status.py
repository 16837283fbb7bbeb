"""How much is stored, and how much is still on its way."""

from fastapi import APIRouter

from goldtrace_collector.api.access import Reader
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.log.base import Stream

router = APIRouter(prefix="/api/v1", tags=["Health"])


@router.get("/status")
def status(caller: Reader, services: ServicesDep) -> dict[str, int]:
    """Distinct `spans` and `traces` that can be queried now; `lag` is spans not yet projected."""
    # Read first, so that a lag of 0 vouches for the counts.
    lag = services.log.lag(Stream.SPANS)
    traces, spans = services.traces.count(caller.project)
    return {"spans": spans, "traces": traces, "lag": lag}
