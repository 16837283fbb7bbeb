"""What to review next."""

from pydantic import Field

from goldtrace_collector.api.access import Writer
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.responses import AsciiJsonResponse
from goldtrace_collector.api.routing import internal_router
from goldtrace_collector.curation.queue import Holder, NextRequest, QueueService
from goldtrace_collector.curation.reviews import MAX_TRACES_AT_ONCE
from goldtrace_collector.request_model import RequestModel
from goldtrace_schemas.api.reviews import Flag, FlagReply, NextReply
from goldtrace_schemas.model import Model

router = internal_router("/queue", default_response_class=AsciiJsonResponse)


class SkipRequest(Holder):
    trace_id: str


class UnskipRequest(RequestModel):
    trace_ids: list[str] = Field(min_length=1, max_length=MAX_TRACES_AT_ONCE)


class FlagRequest(RequestModel):
    flags: list[Flag] = Field(max_length=MAX_TRACES_AT_ONCE)


class Done(Model):
    pass


@router.post("/next")
def next_trace(body: NextRequest, services: ServicesDep, caller: Writer) -> NextReply:
    """Leases a trace to the reviewer, who gets the same one until they review or skip it."""
    return NextReply(offer=QueueService(services, caller).next(body))


@router.post("/skip")
def skip_trace(body: SkipRequest, services: ServicesDep, caller: Writer) -> Done:
    """This reviewer is not handed the trace again; others are."""
    QueueService(services, caller).skip(body.reviewer, body.trace_id)
    return Done()


@router.post("/unskip")
def unskip_traces(body: UnskipRequest, services: ServicesDep, caller: Writer) -> Done:
    """Puts traces back in the queue of whoever skipped them."""
    QueueService(services, caller).unskip(body.trace_ids)
    return Done()


@router.post("/release")
def release_lease(body: Holder, services: ServicesDep, caller: Writer) -> Done:
    """For a reviewer who stops: their trace goes back at once, not when the lease ends."""
    QueueService(services, caller).release(body)
    return Done()


@router.post("/flags")
def flag_traces(body: FlagRequest, services: ServicesDep, caller: Writer) -> FlagReply:
    """Moves traces to the front. Reasons that begin with the same words count as one problem."""
    return QueueService(services, caller).flag(body.flags)
