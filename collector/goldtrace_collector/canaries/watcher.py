"""The job that rolls a canary back, or steps it up, as soon as the evidence allows.

It also makes the final count of each canary that has ended.
"""

import logging
import time
from contextlib import suppress
from datetime import UTC, datetime

from goldtrace_collector.canaries.canary_ledger import Canaries, Canary, Counted, Moved
from goldtrace_collector.canaries.gating import rejection_of
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.services import Services
from goldtrace_schemas.canary import CanaryState
from goldtrace_schemas.errors import ConflictError, GoldtraceError

logger = logging.getLogger(__name__)


def watch_canaries(services: Services) -> None:
    """One project's fault must not leave the others' canaries unwatched."""
    for project in services.ledger.projects():
        try:
            _watch(services, project)
        except GoldtraceError as error:
            logger.error("The canaries of %s cannot be watched: %s", project, error)


def _watch(services: Services, project: str) -> None:
    with services.ledger.reading(project, Canaries, max_age=1) as canaries:
        running = [each for each in canaries.by_id.values() if each.state == "running"]
        uncounted = {id: each for id, each in canaries.by_id.items() if not each.is_counted}
        for counted in canaries.by_id.keys() - uncounted.keys():
            services.canary_traffic.pop(counted, None)
    if running:
        services.watermark.refusing_seconds()  # starts the clock, also while no app is asking
    for canary in running:
        services.unwatched_since.setdefault(canary.started.id, time.monotonic())
    for canary in running:
        if move := _due_move(services, project, canary):
            with suppress(ConflictError):  # another server, or a person, was first
                services.ledger.decide(project, Canaries, move, "watcher")
        services.unwatched_since.pop(canary.started.id, None)
    for canary in uncounted.values():
        if (due := canary.final_count_due) and due < datetime.now(UTC):
            _count_for_good(services, project, canary, due)
            break  # One at a time keeps the running canaries from waiting.


def _count_for_good(services: Services, project: str, canary: Canary, due: datetime) -> None:
    from goldtrace_collector.canaries.traffic import recount, stored_until  # loads numpy

    if stored_until(services) >= due.timestamp():
        counted = Counted(id=canary.started.id, evidence=recount(services, project, canary))
        services.ledger.decide(project, Canaries, counted, "watcher")


def _due_move(services: Services, project: str, canary: Canary) -> Moved | None:
    # These load numpy, which a server without a canary is spared.
    from goldtrace_collector.canaries.statistics.assessment import next_share
    from goldtrace_collector.canaries.statistics.evidence import harm_reason, step_reason
    from goldtrace_collector.canaries.traffic import look_at

    look = look_at(services, project, canary)
    assessment, evidence = look.assessment, look.evidence
    if not assessment.harmed and not assessment.may_step_up:
        return None
    state: CanaryState
    if assessment.harmed:
        state, share, reason = "rolled_back", 0.0, harm_reason(evidence, assessment.harmed)
    elif rejection_of(services, Caller(project, "watcher"), canary.started.run_id):
        return None
    else:
        share, reason = next_share(canary.share), step_reason(evidence, assessment, canary.share)
        state = "promoted" if share == 1 else "running"
    return Moved(
        id=canary.started.id,
        step=len(canary.transitions),
        state=state,
        share=share,
        reason=reason,
        evidence=evidence,
    )
