"""Purging and retention that nobody waits for: a server's jobs, and a command's first act.

Every command loads this, so the purge itself is imported only when there is one to do.
"""

import logging
import time
from collections.abc import Iterable

from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.log.deletion_ledger import Deletions, TracesDeleted
from goldtrace_collector.services import Services
from goldtrace_collector.store import tombstones
from goldtrace_schemas.errors import GoldtraceError

logger = logging.getLogger(__name__)

_DAY_NS = 24 * 3600 * 10**9


def purge_deleted(services: Services) -> bool:
    """True if there is more to do."""
    return _advance(services, _with_unpurged(services))


def purge_expired(services: Services) -> bool:
    """True if there is more to do. It takes no decision: what returns, expires again."""
    return _advance(services, _with_expired(services))


def uphold_deletions(services: Services) -> None:
    """After a rebuild or a restore, when the store may be older than the decisions."""
    for project in services.ledger.projects():
        tombstones.hide_deleted(services.store, services.ledger, project)
        with services.ledger.reading(project, Deletions) as view:
            has_deleted = bool(view.deleted)
        # Even spans that the projector dropped have passed through the log's pages.
        if has_deleted:
            again = TracesDeleted(trace_ids=[], erase_copies=False)
            services.ledger.decide(project, Deletions, again, _upkeeper(project).actor)


def finish_purges(services: Services) -> None:
    """Where no server runs, and so no job: does what is due, or what a killed process left."""
    try:
        _finish(services)
    except GoldtraceError as error:
        # It must not keep out the commands that could mend it.
        logger.warning("Deleted or expired traces could not be purged from disk yet. %s", error)


def _finish(services: Services) -> None:
    projects = _with_unpurged(services)
    if services.settings.retention_days:
        projects += _with_expired(services)
    if projects:
        from goldtrace_collector.deletion.purge import take_effect

        logger.warning("Purging deleted or expired traces from disk first.")
        for project in projects:
            take_effect(services, _upkeeper(project))
        services.projector.catch_up()
        while _advance(services, projects):
            services.projector.catch_up()


def _with_unpurged(services: Services) -> list[str]:
    def has_unpurged(project: str) -> bool:
        with services.ledger.reading(project, Deletions, max_age=1) as view:
            return bool(view.short_of("purged"))

    return list(filter(has_unpurged, services.ledger.projects()))


def _with_expired(services: Services) -> list[str]:
    under_way = tombstones.projects_with_expired(services.store)
    if under_way or not (days := services.settings.retention_days):
        return under_way
    # By whole days, since each purge rewrites a month's parts.
    cutoff_ns = (time.time_ns() // _DAY_NS - days) * _DAY_NS
    tombstones.hide_received_before(services.store, max(cutoff_ns, 0))
    return tombstones.projects_with_expired(services.store)


def _advance(services: Services, projects: Iterable[str]) -> bool:
    stages = set()
    for project in projects:
        from goldtrace_collector.deletion.purge import advance

        stages.add(advance(services, _upkeeper(project)).stage)
    return bool(stages - {"done"})


def _upkeeper(project: str) -> Caller:
    return Caller(project, "upkeep")
