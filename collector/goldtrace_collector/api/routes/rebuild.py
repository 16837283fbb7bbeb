"""A rebuild, in steps short enough for a request each. It covers every project."""

from typing import Annotated

from fastapi import Path

from goldtrace_collector.api.access import Owner
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.routing import internal_router
from goldtrace_collector.operations import rebuild

router = internal_router("/rebuild")


@router.post("")
def begin_rebuild(caller: Owner, services: ServicesDep) -> dict[str, int]:
    """Projects the log's `events` again, and says in how many `parts` to derive the summaries."""
    return {"events": rebuild.restore_tables(services), "parts": rebuild.count_parts(services)}


@router.post("/{part}/of/{parts}")
def rebuild_part(
    part: Annotated[int, Path(ge=1)],
    parts: Annotated[int, Path(ge=1)],
    caller: Owner,
    services: ServicesDep,
) -> dict[str, int]:
    return {"traces": rebuild.derive_part(services, part - 1, parts)}
