"""Deleting: the decision, and all that must hold when the caller is answered."""

from collections.abc import Set
from contextlib import suppress

from pydantic import Field

from goldtrace_collector.deletion.copies import find_copies
from goldtrace_collector.deletion.purge import take_effect
from goldtrace_collector.deletion.selection import Selection, select, whole_id
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.log.base import Stream
from goldtrace_collector.log.deletion_ledger import Deletions, TracesDeleted, deleted_among
from goldtrace_collector.log.waiting import wait_for_projector
from goldtrace_collector.services import Services
from goldtrace_collector.store.batching import key_batches
from goldtrace_schemas.api.traces import Deletion
from goldtrace_schemas.errors import NotFoundError, UnavailableError

# Keeps a decision within one Kafka message.
_IDS_PER_DECISION = 20_000
_BEHIND = "The projector is behind, so traces that were accepted lately may have been missed."


class DeletionRequest(Selection):
    erase_copies: bool = Field(False, description="Also in dataset versions and runs.")
    dry_run: bool = Field(False, description="Only says what would be deleted.")


def delete(services: Services, caller: Caller, request: DeletionRequest) -> Deletion:
    """On return the traces are hidden. `purge.advance` takes them off the disk."""
    trace_ids, warnings = _find(services, caller, request)
    with services.ledger.reading(caller.project, Deletions) as view:
        new = trace_ids - view.deleted
        undecided = trace_ids - view.with_copies if request.erase_copies else new
    if trace_ids and not request.dry_run:
        _decide(services, caller, undecided, erase_copies=request.erase_copies)
        take_effect(services, caller)
    copies = find_copies(services, caller, trace_ids)
    return Deletion(trace_ids=sorted(trace_ids), deleted=len(new), copies=copies, warnings=warnings)


def delete_one(services: Services, caller: Caller, given: str, *, erase_copies: bool) -> Deletion:
    """A trace that is deleted already is unknown, unless it is its copies that are to go."""
    trace_id = whole_id(services, caller.project, given)
    if not erase_copies and deleted_among(services.ledger, caller.project, [trace_id]):
        # The first attempt may have failed between deciding and hiding.
        take_effect(services, caller)
        raise NotFoundError(f"The trace {trace_id} has been deleted already.")
    return delete(
        services, caller, DeletionRequest(trace_ids=[trace_id], erase_copies=erase_copies)
    )


def _find(services: Services, caller: Caller, wanted: Selection) -> tuple[set[str], list[str]]:
    """A trace that was accepted a moment ago may not have reached the store."""
    if wanted.trace_ids or wanted.deleted:
        with suppress(NotFoundError):
            return select(services, caller, wanted), []
    is_level = wait_for_projector(services.log, Stream.SPANS)
    try:
        return select(services, caller, wanted), [] if is_level else [
            f"{_BEHIND} Repeat this later."
        ]
    except NotFoundError as error:
        if is_level:
            raise
        raise UnavailableError(f"{error} {_BEHIND} Try again later.") from error


def _decide(services: Services, caller: Caller, ids: Set[str], *, erase_copies: bool) -> None:
    # With no new id it still asks for a purge, which takes what has been discarded since.
    for batch in list(key_batches(sorted(ids), _IDS_PER_DECISION)) or [[]]:
        decision = TracesDeleted(trace_ids=batch, erase_copies=erase_copies)
        services.ledger.decide(caller.project, Deletions, decision, caller.actor)
