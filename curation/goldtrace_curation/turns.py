"""The earlier turns of cases: finding them among traces, and storing each of them once."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from goldtrace_curation.formats.jsonl import encode_json
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case, Turn
from goldtrace_schemas.trace import Trace

MAX_EARLIER_TURNS = 200

# Gives the traces of the same workflow and conversation that began before a trace, oldest first.
# It may stop at the newest MAX_EARLIER_TURNS + 1.
FindEarlier = Callable[[Trace], Sequence[Trace]]


def turns_before(trace: Trace, find_earlier: FindEarlier) -> Sequence[Trace]:
    """The traces to play before this one. An app that is handed its history needs none."""
    earlier = find_earlier(trace) if trace.conversation else []
    return [] if earlier and _brings_history(trace.input, earlier[-1]) else earlier


def why_unplayable(earlier: Sequence[Trace]) -> str | None:
    """A clause that says why the turn after these cannot be replayed with its history."""
    if len(earlier) > MAX_EARLIER_TURNS:
        return f"more than {MAX_EARLIER_TURNS} turns come before it in its conversation"
    if not all(trace.replayable for trace in earlier):
        return "an earlier turn of its conversation cannot be replayed"
    return None


def as_turn(case: Case, trace: Trace, earlier: Sequence[Trace]) -> Case:
    """Place the case of a trace in its conversation, which also gives it its id."""
    if trace.conversation is None:
        return case
    turns = [Turn.of(each.input, each.recording()) for each in earlier]
    case = case.model_copy(update={"conversation": trace.conversation, "earlier_turns": turns})
    case.id = question_of(case)
    return case


def question_of(case: Case) -> str:
    """A hash that duplicates share. A turn is never a duplicate of another conversation's."""
    asked = case.input_hash()
    return asked if case.conversation is None else fingerprint([case.conversation, asked])


def _brings_history(given: Any, previous: Trace) -> bool:
    """Whether a list in the input holds what was last answered, and more texts besides."""
    answered = {text for text, _ in _texts(previous.output) if text}
    listed = [text for text, in_list in _texts(given) if in_list]
    listed_before = [text for text, in_list in _texts(previous.input) if in_list]
    return len(listed) > len(listed_before) + 1 and not answered.isdisjoint(listed)


def _texts(value: Any, in_list: bool = False) -> Iterator[tuple[str, bool]]:
    if isinstance(value, str):
        yield value.strip(), in_list
    elif isinstance(value, dict):
        for item in value.values():
            yield from _texts(item, in_list)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, True)


@dataclass(frozen=True, slots=True)
class StoredTurn:
    """Stands for one turn in a manifest. It holds no text, so it outlasts erasure."""

    content: str  # where the content store keeps the turn
    trace_id: str | None = None
    after: str | None = None  # the key of the turn before it


def chain(turns: Mapping[str, StoredTurn], last: str | None) -> dict[str, StoredTurn]:
    """The turn with the key `last` and all that came before it, oldest first."""
    keys = []
    while last is not None:
        keys.append(last)
        last = turns[last].after
    return {key: turns[key] for key in reversed(keys)}


def quoted_traces(turns: Mapping[str, StoredTurn], last: str | None) -> set[str]:
    return {turn.trace_id for turn in chain(turns, last).values() if turn.trace_id}


def store_turns(earlier: Sequence[Turn]) -> Iterator[tuple[str, StoredTurn, bytes]]:
    """Give each turn's key, its entry and its body. Equal histories get equal keys."""
    key = None
    for turn in earlier:
        body = encode_json(turn.model_dump(exclude_defaults=True))
        stored = StoredTurn(hashlib.sha256(body).hexdigest(), turn.trace_id, key)
        key = fingerprint([key, stored.content])
        yield key, stored, body


def decode_turn(body: bytes) -> Turn:
    return Turn.model_validate(json.loads(body))
