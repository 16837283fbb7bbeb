"""Reading what decisions name."""

from collections.abc import Collection, Iterator, Sequence

from goldtrace_collector.services import Services
from goldtrace_schemas.errors import UnavailableError
from goldtrace_schemas.trace import Trace


def require_content(services: Services, project: str, hashes: Collection[str]) -> dict[str, bytes]:
    """For content that no decision has erased: its absence must never pass for a gap."""
    bodies = services.content.get(project, hashes)
    if missing := len(set(hashes) - bodies.keys()):
        raise UnavailableError(
            f"The store lacks {missing} stored items that this needs. "
            "Wait for a rebuild that is under way, or run `goldtrace rebuild`."
        )
    return bodies


def each_trace(
    services: Services, project: str, trace_ids: Sequence[str]
) -> Iterator[tuple[str, Trace | None]]:
    """Traces are read a few at a time, so keep only what is needed of each."""
    return services.traces.each(project, trace_ids)
