"""Which traces a deletion is for."""

import re
from datetime import datetime
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from goldtrace_collector.curation import erasure
from goldtrace_collector.deletion.copies import find_copies
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.log.deletion_ledger import Deletions, deleted_among
from goldtrace_collector.request_model import RequestModel
from goldtrace_collector.services import Services
from goldtrace_collector.store.batching import key_batches
from goldtrace_collector.store.connection import Parameters
from goldtrace_collector.store.tombstones import IS_SUMMARY
from goldtrace_collector.store.trace_filter import TraceFilter
from goldtrace_schemas.characters import whole_characters
from goldtrace_schemas.errors import GoldtraceError, NotFoundError
from goldtrace_traces.reading.labels import USER_KEYS

# A slip of the finger must not match some other trace.
_ID_OR_PREFIX = re.compile("[0-9a-f]{8,32}")
_WHOLE_DIGITS = 32

User = Annotated[str, StringConstraints(min_length=1, max_length=1000)]


class Selection(RequestModel):
    trace_ids: list[str] = Field([], description="Whole, or unique prefixes of 8 digits or more.")
    user: User | None = Field(None, description="As the app sent it, or as it is listed.")
    before: datetime | None = Field(None, description="Started before this. UTC by default.")
    deleted: bool = Field(False, description="All that were deleted earlier, for their copies.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(map(bool, (self.trace_ids, self.user or self.before, self.deleted))) != 1:
            raise ValueError("give either trace_ids, or user and/or before, or deleted")
        return self


def select(services: Services, caller: Caller, wanted: Selection) -> set[str]:
    if wanted.trace_ids:
        return _named(services, caller, wanted.trace_ids)
    if wanted.deleted:
        with services.ledger.reading(caller.project, Deletions) as view:
            return set(view.deleted)
    where, parameters = TraceFilter(until=wanted.before).conditions()
    if wanted.user:
        parameters["users"] = _spellings(services, caller.project, wanted.user)
        where += " AND user IN %(users)s"
    found = _stored(services, caller.project, where, parameters)
    if wanted.user and not (
        found or _stored(services, caller.project, "user IN %(users)s", parameters)
    ):
        raise NotFoundError(
            f"No trace has the user {wanted.user!r}, so nothing was deleted. Letter case counts; "
            "`goldtrace traces show` gives a trace's user."
        )
    return found


def whole_id(services: Services, project: str, given: str) -> str:
    digits = given.strip().lower()
    if not _ID_OR_PREFIX.fullmatch(digits):
        raise NotFoundError(
            f"No trace has the id {given[:80]!r}. Give its 32 hex digits, or at least the first 8."
        )
    if len(digits) == _WHOLE_DIGITS:
        return digits
    found = _stored(services, project, "startsWith(trace_id, %(prefix)s)", {"prefix": digits})
    with services.ledger.reading(project, Deletions) as view:
        # Else repeating a command could take another trace than it did the first time.
        found |= {each for each in view.deleted if each.startswith(digits)}
    if len(found) > 1:
        raise GoldtraceError(f"Several trace ids start with {digits}. Give more digits.")
    return found.pop() if found else digits


def _named(services: Services, caller: Caller, given: list[str]) -> set[str]:
    trace_ids = {whole_id(services, caller.project, each) for each in given}
    unknown = trace_ids - deleted_among(services.ledger, caller.project, trace_ids)
    for batch in key_batches(unknown):
        unknown -= _stored(services, caller.project, "trace_id IN %(ids)s", {"ids": batch})
    for trace_id in sorted(unknown):
        if not _has_outlived(services, caller, trace_id):
            raise NotFoundError(
                f"No trace has the id {trace_id}, so nothing was deleted. "
                "`goldtrace traces list` shows the ids."
            )
    return trace_ids


def _has_outlived(services: Services, caller: Caller, trace_id: str) -> bool:
    """Retention takes a trace and leaves its reviews and copies, which can still be erased."""
    if erasure.find_copies(services, caller.project, [trace_id]).reviewed:
        return True
    copies = find_copies(services, caller, {trace_id})
    return bool(copies.datasets or copies.runs)


def _spellings(services: Services, project: str, user: str) -> list[str]:
    """As given, and as redaction leaves it under any attribute that can name a user."""
    redactor = services.intake.redactor()
    stand_ins = set(redactor.redact_value(dict.fromkeys(USER_KEYS, user)).values()) - {user}
    # A pattern's stand-in bears no mark, so what was given may itself stand for someone else.
    for unmarked in (each for each in stand_ins if redactor.redact_text(each) != each):
        pair = (whole_characters(user), whole_characters(unmarked))
        if all(_stored(services, project, "user = %(user)s", {"user": each}) for each in pair):
            raise GoldtraceError(
                f"Both {user!r} and its stand-in {unmarked!r} are listed as users, and may be two "
                "people, so nothing was deleted. Look at each with `goldtrace traces list --user`, "
                "and delete by trace id."
            )
    return [whole_characters(each) for each in (user, *stand_ins)]


def _stored(services: Services, project: str, where: str, parameters: Parameters) -> set[str]:
    """Not through `TraceStore`, which hides a trace that has only log records so far."""
    rows = services.store.query(
        "SELECT trace_id FROM traces FINAL "
        f"WHERE project = %(project)s AND {IS_SUMMARY} AND {where}",
        {**parameters, "project": project},
    )
    return {trace_id for (trace_id,) in rows}
