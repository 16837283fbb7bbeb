"""The figures behind the overview's charts."""

from datetime import datetime

from goldtrace_collector.api.access import Reader
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.routing import internal_router
from goldtrace_collector.store.overview import Overview, overview_of

router = internal_router("/overview")


@router.get("")
def get_overview(
    services: ServicesDep,
    caller: Reader,
    workflow: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Overview:
    """Traffic, errors, latency and cost by version. With no `since`: the last 30 days of traffic.

    Times are in UTC unless they name a zone.
    """
    return overview_of(services.traces, caller.project, workflow, since, until)
