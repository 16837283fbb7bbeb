"""Removes hidden traces from disk, a few seconds' work at a time.

A step keeps nothing in memory: it looks at what is left. So any process can take the next one,
several can do so at once, and a crash costs only time.
"""

import time

from goldtrace_collector import dead_letters
from goldtrace_collector.deletion import tables
from goldtrace_collector.deletion.copies import erase_requested
from goldtrace_collector.deletion.leftovers import erase_leftovers
from goldtrace_collector.ingest.projector import PROJECTED_STREAMS
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.log.deletion_ledger import Deletions, StageReached
from goldtrace_collector.log.sqlite import SqliteLog
from goldtrace_collector.log.waiting import wait_for_projector
from goldtrace_collector.services import Services
from goldtrace_collector.store import abandoned, tombstones
from goldtrace_schemas.api.traces import PurgeProgress

_HIDDEN_SUMMARIES = f"{tombstones.IS_SUMMARY} AND {tombstones.OF_HIDDEN_TRACE}"
_SPENT_TOMBSTONES = f"project = %(project)s AND {tombstones.IS_EXPIRED}"


def advance(services: Services, caller: Caller) -> PurgeProgress:
    project, store = caller.project, services.store
    with services.ledger.reading(project, Deletions) as view:
        requests, is_pending = len(view.requests), bool(view.short_of("purged"))
    has_expired = project in tombstones.projects_with_expired(store)
    if not (is_pending or has_expired):
        return PurgeProgress(stage="done")
    take_effect(services, caller)
    if unfinished := _purge_store(services, project):
        return unfinished
    if is_pending:
        erase_leftovers(services, caller)
    if left := tables.remove_old_parts(store):
        return PurgeProgress(stage="files", left=left)
    if not abandoned.remove_backups(services.settings.home):
        time.sleep(1)
        return PurgeProgress(stage="files", left=1)
    if is_pending:
        with services.ledger.reading(project, Deletions) as view:
            deleted = set(view.deleted)
        dead_letters.blank_traces(services.log, project, deleted)
    if isinstance(services.log, SqliteLog):
        services.log.scrub()
    if has_expired and (left := tables.remove_rows(store, "traces", _SPENT_TOMBSTONES, project)):
        return PurgeProgress(stage="summaries", left=left)
    if is_pending:
        purged = StageReached(stage="purged", requests=requests)
        services.ledger.decide(project, Deletions, purged, caller.actor)
    return PurgeProgress(stage="done")


def take_effect(services: Services, caller: Caller) -> None:
    """Makes unreadable all that was decided on, also by a process that died before it could."""
    tombstones.hide_deleted(services.store, services.ledger, caller.project)
    erase_requested(services, caller)


def _purge_store(services: Services, project: str) -> PurgeProgress | None:
    store = services.store
    # These go first because a listing has to step over them.
    if left := tables.remove_rows(store, "traces", _HIDDEN_SUMMARIES, project):
        return PurgeProgress(stage="summaries", left=left)
    # The log may still hold some of the text, and a projector may be about to store it.
    for stream in PROJECTED_STREAMS:
        if not wait_for_projector(services.log, stream):
            return PurgeProgress(stage="projector", left=services.log.lag(stream))
    if left := tables.remove_rows(store, "spans", tombstones.OF_HIDDEN_TRACE, project):
        return PurgeProgress(stage="spans", left=left)
    # Until the spans were gone, a projector or a rebuild could summarise them again.
    if left := tables.remove_rows(store, "traces", _HIDDEN_SUMMARIES, project):
        return PurgeProgress(stage="summaries", left=left)
    return None
