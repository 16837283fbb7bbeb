"""Events that a projector could not read, kept until an operator retries or discards them."""

import re
from collections.abc import Set
from datetime import UTC, datetime
from typing import Any

from goldtrace_collector.ingest.projector import dead_letter, letter_record
from goldtrace_collector.log.base import Entry, EventLog, Record, Stream
from goldtrace_collector.log.span_events import names_another_project
from goldtrace_collector.services import Services
from goldtrace_schemas.api.operations import DeadLetter, Retried
from goldtrace_schemas.errors import NotFoundError
from goldtrace_schemas.events import NewerEventError, UnreadableEventError, decode_event

_LETTER_ID = re.compile(rb"[0-9a-f]{16}")
# An event that cannot be decoded still shows where each span starts: in Avro, its ids and a
# few numbers. No text within the JSON can imitate that, since quotes are escaped there.
_ID = rb"(?: [0-9a-f]{16}|@[0-9a-f]{32})"
_SPAN_HEAD = rb'[0-9a-f]{32}%b{1,2}(?:[\x80-\xff]*[\x00-\x7f]){1,3}?\{"' % _ID
_SPAN = re.compile(
    rb"(?P<head>@(?=(?P<trace_id>.{32}))%b)(?P<text>.*?)(?=@%b|\x00?\Z)" % (_SPAN_HEAD, _SPAN_HEAD),
    re.DOTALL,
)


def waiting(log: EventLog) -> dict[bytes, bytes]:
    """Return the encoded letters by id, oldest first.

    A message on their stream that is no letter, being foreign or damaged, is shown as one.
    """
    latest = {_key(entry): entry for entry in log.read(Stream.DEAD_LETTERS)}
    return {key: _letter(entry) for key, entry in latest.items() if entry.record.value}


def _key(entry: Entry) -> bytes:
    key = entry.record.key or b""
    return key if _LETTER_ID.fullmatch(key) else b"%016x" % entry.offset


def _letter(entry: Entry) -> bytes:
    try:
        decode_event("dead_letter", entry.record.value or b"")
    except (UnreadableEventError, NewerEventError) as error:
        if entry.foreign or isinstance(error, UnreadableEventError):
            reason = "Another program wrote this message, or it is damaged."
            return dead_letter(Stream.DEAD_LETTERS, entry, reason).value or b""
    return entry.record.value or b""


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
        except (UnreadableEventError, NewerEventError) as error:
            unreadable[letter_id] = str(error)
        else:
            _remove(services.log, [letter_id])
            projected.append(letter_id)
    return Retried(projected=projected, still_unreadable=unreadable)


def discard(log: EventLog, ids: list[str]) -> list[str]:
    found = list(_chosen(log, ids))
    _remove(log, found)
    return found


def blank_traces(log: EventLog, project: str, trace_ids: Set[str]) -> None:
    """Overwrites those traces' spans in place, so that a retry can still save their neighbours."""

    def blanked(span: re.Match[bytes]) -> bytes:
        if span["trace_id"].decode() not in trace_ids:
            return span[0]
        return span["head"] + b" " * len(span["text"])

    for letter_id, fields in _chosen(log, []).items():
        if names_another_project(fields["value"], project):
            continue
        if (value := _SPAN.sub(blanked, fields["value"])) != fields["value"]:
            log.append(Stream.DEAD_LETTERS, [letter_record(fields | {"value": value})])
            _remove(log, [letter_id])


def _remove(log: EventLog, ids: list[str]) -> None:
    log.append(Stream.DEAD_LETTERS, [Record(None, letter_id.encode()) for letter_id in ids])


def _chosen(log: EventLog, ids: list[str]) -> dict[str, dict[str, Any]]:
    letters = {key.decode(): value for key, value in waiting(log).items()}
    if unknown := [letter_id for letter_id in ids if letter_id not in letters]:
        raise NotFoundError(
            f"No dead letter has the id {unknown[0]}. `goldtrace dead-letters list` shows the ids."
        )
    return {name: decode_event("dead_letter", letters[name]) for name in ids or letters}
