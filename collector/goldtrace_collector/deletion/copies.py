"""What else the server holds of a trace, and erasing it there."""

from collections.abc import Set

from goldtrace_collector.curation import erasure
from goldtrace_collector.keys.callers import DEFAULT_PROJECT, Caller
from goldtrace_collector.log.deletion_ledger import Deletions, StageReached
from goldtrace_collector.runs.stored_runs import RunService
from goldtrace_collector.services import Services
from goldtrace_replay.runs import home_files
from goldtrace_schemas.api.traces import Copies


def find_copies(services: Services, caller: Caller, trace_ids: Set[str]) -> Copies:
    if not trace_ids:
        return Copies(datasets={}, runs={})
    return Copies(
        datasets=erasure.find_copies(services, caller.project, trace_ids).versions,
        runs=RunService(services, caller).holding(trace_ids),
    )


def erase_requested(services: Services, caller: Caller) -> None:
    """Reviewers' remarks always go with a trace. Its other copies go if that was asked for."""
    with services.ledger.reading(caller.project, Deletions) as view:
        requests, pending = len(view.requests), view.short_of("erased")
        # Earlier ones too, in case a copy has been brought in since.
        with_copies = set(view.with_copies) if any(r.erase_copies for r in pending) else set()
    if not pending:
        return
    erasure.erase_reviews(services, caller, {each for r in pending for each in r.trace_ids})
    if with_copies:
        erasure.erase_cases(services, caller, with_copies)
        RunService(services, caller).erase(with_copies)
        # No other project has a claim on the files in the server's home.
        if caller.project == DEFAULT_PROJECT:
            home_files.erase(services.settings.home, with_copies)
    erased = StageReached(stage="erased", requests=requests)
    services.ledger.decide(caller.project, Deletions, erased, caller.actor)
