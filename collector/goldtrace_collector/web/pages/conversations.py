"""Conversations, and all that one user said, read as a chat."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Query, Response

from goldtrace_collector.curation.reviews import ReviewService
from goldtrace_collector.store.conversations import (
    MAX_TURNS,
    TurnSummary,
    conversations_of,
    turns_of,
)
from goldtrace_collector.store.trace_filter import TraceFilter
from goldtrace_collector.web.filters import choices, trace_filter
from goldtrace_collector.web.page import PAGE_SIZE, Offset, Visit, VisitDep, page_router
from goldtrace_collector.web.turns import Turn, TurnReader
from goldtrace_schemas.errors import NotFoundError

router = page_router()

_TURNS_AT_ONCE = 10
# Each turn's prompts can repeat the whole history, so a long conversation is slow to read. The
# page shows what was read in this time, and then fetches the rest in larger parts.
_FIRST_SECONDS = 0.12
_LATER_SECONDS = 0.6


@dataclass(frozen=True)
class _Part:
    """Some consecutive turns, each with its place in the list, and where the next part starts."""

    turns: list[tuple[int, Turn]]
    following: str | None


@router.get("/conversations")
def list_conversations(visit: VisitDep, offset: Offset = 0) -> Response:
    wanted = trace_filter(visit.query).model_copy(update={"limit": PAGE_SIZE + 1})
    found = conversations_of(visit.services.traces, visit.project, wanted, offset)
    statuses = _reviews(visit).statuses(t for each in found for t in each.trace_ids)
    return visit.render(
        "conversations.html",
        rows=[(each, Counter(statuses[t] for t in each.trace_ids)) for each in found[:PAGE_SIZE]],
        offset=offset,
        has_more=len(found) > PAGE_SIZE,
        choices=choices(visit),
    )


@router.get("/conversation")
def show_conversation(visit: VisitDep, name: Annotated[str, Query(alias="id")]) -> Response:
    return _show(visit, "conversation", name)


@router.get("/user")
def show_user(visit: VisitDep, name: Annotated[str, Query(alias="id")]) -> Response:
    return _show(visit, "user", name)


def _show(visit: Visit, label: str, name: str) -> Response:
    """`part` asks for a piece alone: the `turns` from `from` on, or the `standing` of all."""
    summaries = turns_of(
        visit.services.traces, visit.project, TraceFilter.model_validate({label: name})
    )
    if not summaries:
        raise NotFoundError(f"No stored trace has the {label} {name}.")
    places = {each.trace_id: place for place, each in enumerate(summaries)}
    statuses = _reviews(visit).statuses(places)
    context: dict[str, Any] = {
        "label": label,
        "name": name,
        "summaries": summaries,
        "statuses": statuses,
        "is_cut": len(summaries) == MAX_TURNS,
    }
    wanted = visit.query.get("part")
    if wanted == "standing":
        return visit.render("conversation/standing.html", **context)
    start = places.get(visit.query.get("from", ""), 0)
    end = places.get(visit.query.get("before", ""), len(summaries))
    template = "conversation/turns.html" if wanted == "turns" else "conversation/page.html"
    return visit.render(template, part=_read(visit, summaries[:end], start), **context)


def _read(visit: Visit, summaries: Sequence[TurnSummary], start: int) -> _Part:
    deadline = time.monotonic() + (_LATER_SECONDS if "part" in visit.query else _FIRST_SECONDS)
    turns: list[tuple[int, Turn]] = []
    # The turn before the first is read too, since it tells what is not new.
    for place, turn in _each_turn(visit, summaries, max(start - 1, 0), deadline):
        if turn is None:
            return _Part(turns, summaries[place].trace_id)
        if place >= start:
            turns.append((place, turn))
    return _Part(turns, None)


def _each_turn(
    visit: Visit, summaries: Sequence[TurnSummary], start: int, deadline: float
) -> Iterator[tuple[int, Turn | None]]:
    """Yields None for the first turn that there was no time for."""
    reader, conversation = TurnReader(), None
    for first in range(start, len(summaries), _TURNS_AT_ONCE):
        if first > start and time.monotonic() > deadline:
            yield first, None
        batch = summaries[first : first + _TURNS_AT_ONCE]
        traces = visit.services.traces.get_many(visit.project, [each.trace_id for each in batch])
        for place, each in enumerate(batch, first):
            if each.conversation is None or each.conversation != conversation:
                reader, conversation = TurnReader(), each.conversation
            if trace := traces.get(each.trace_id):
                yield place, reader.read(trace)


def _reviews(visit: Visit) -> ReviewService:
    return ReviewService(visit.services, visit.caller)
