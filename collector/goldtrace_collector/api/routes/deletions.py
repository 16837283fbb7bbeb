"""Deleting traces."""

from goldtrace_collector.api.access import Writer
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.routing import public_router
from goldtrace_collector.deletion import purge, service
from goldtrace_schemas.api.traces import Deletion, PurgeProgress

router = public_router("Deletion")


@router.delete("/traces/{trace_id}")
def delete_trace(
    trace_id: str, caller: Writer, services: ServicesDep, erase_copies: bool = False
) -> Deletion:
    """Hides the trace for good. The server purges it from disk in the background."""
    return service.delete_one(services, caller, trace_id, erase_copies=erase_copies)


@router.post("/deletions")
def delete_traces(
    request: service.DeletionRequest, caller: Writer, services: ServicesDep
) -> Deletion:
    """By id, user or age. With one unknown id, or an unknown user, nothing is deleted."""
    return service.delete(services, caller, request)


@router.post("/deletions/purge", include_in_schema=False)
def advance_purge(caller: Writer, services: ServicesDep) -> PurgeProgress:
    """Works on the purge for a few seconds. At the stage `done`, no file holds the traces."""
    return purge.advance(services, caller)
