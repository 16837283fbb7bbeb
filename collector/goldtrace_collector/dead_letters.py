"""Events that a projector could not read, kept until an operator retries or discards them."""

from datetime import UTC, datetime
from typing import Any

from goldtrace_collector.log.base import EventLog, Record, Stream
from goldtrace_collector.services import Services
from goldtrace_schemas.errors import NotFoundError
from goldtrace_schemas.events import UnreadableEventError, decode_event
from goldtrace_schemas.model import Model


class DeadLetter(Model):
    """Leaves out the event itself, which may hold any project's text."""

    id: str
    stream: str
    at: datetime
    bytes: int
    reason: str


class Retried(Model):
    projected: list[str]
    still_unreadable: dict[str, str]


def waiting(log: EventLog) -> dict[bytes, bytes]:
    """The encoded letters by id, oldest first."""
    latest = {entry.record.key: entry.record.value for entry in log.read(Stream.DEAD_LETTERS)}
    return {key: value for key, value in latest.items() if key and value}


def describe(log: EventLog) -> list[DeadLetter]:
    return [
        DeadLetter(
            id=letter_id,
            stream=fields["stream"],
            at=datetime.fromtimestamp(fields["at_ns"] / 1e9, UTC),
            bytes=len(fields["value"]),
            reason=fields["reason"],
        )
        for letter_id, fields in _chosen(log, []).items()
    ]


def retry(services: Services, ids: list[str]) -> Retried:
    """No ids means all. A letter goes only after the store has its event.

    The event is projected here, not appended again: in the log it would replace a later erasure.
    """
    projected, unreadable = [], {}
    for letter_id, fields in _chosen(services.log, ids).items():
        try:
            services.projector.project_event(Stream(fields["stream"]), fields["value"])
        except UnreadableEventError as error:
            unreadable[letter_id] = str(error)
        else:
            _remove(services.log, [letter_id])
            projected.append(letter_id)
    return Retried(projected=projected, still_unreadable=unreadable)


def discard(log: EventLog, ids: list[str]) -> list[str]:
    found = list(_chosen(log, ids))
    _remove(log, found)
    return found


def _remove(log: EventLog, ids: list[str]) -> None:
    log.append(Stream.DEAD_LETTERS, [Record(None, letter_id.encode()) for letter_id in ids])


def _chosen(log: EventLog, ids: list[str]) -> dict[str, dict[str, Any]]:
    letters = {key.decode(): value for key, value in waiting(log).items()}
    if unknown := [letter_id for letter_id in ids if letter_id not in letters]:
        raise NotFoundError(
            f"No dead letter has the id {unknown[0]}. `goldtrace dead-letters list` shows the ids."
        )
    return {name: decode_event("dead_letter", letters[name]) for name in ids or letters}
