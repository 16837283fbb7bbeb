"""Traces grouped by the conversation that they belong to."""

from typing import Any, NamedTuple

from goldtrace_collector.store.trace_filter import TraceFilter
from goldtrace_collector.store.traces import TraceStore

MAX_TURNS = 10_000


class TurnSummary(NamedTuple):
    trace_id: str
    start_ns: int
    conversation: str | None
    user: str | None
    workflow: str | None
    cost_usd: float | None
    failed: bool


class ConversationSummary(NamedTuple):
    id: str
    turns: int
    errors: int
    last_ns: int
    opening: str
    closing: str
    user: str | None
    workflow: str | None
    trace_ids: list[str]


def turns_of(traces: TraceStore, project: str, wanted: TraceFilter) -> list[TurnSummary]:
    """The latest `MAX_TURNS` matching traces, oldest first, with each conversation's together."""
    rows = traces.select(
        project,
        "trace_id, start_ns, conversation, user, workflow, cost_usd, error IS NOT NULL",
        *wanted.conditions(),
        f"ORDER BY start_ns DESC, received_ns DESC, trace_id DESC LIMIT {MAX_TURNS}",
    )
    groups: dict[str, list[TurnSummary]] = {}
    for turn in (TurnSummary(*row) for row in reversed(rows)):
        groups.setdefault(turn.conversation or turn.trace_id, []).append(turn)
    return [turn for group in groups.values() for turn in group]


def conversations_of(
    traces: TraceStore, project: str, wanted: TraceFilter, offset: int
) -> list[ConversationSummary]:
    """The conversations that have a matching trace, the last active first.

    A search looks at the newest 1,000 traces that match it.
    """
    where, parameters = wanted.conditions()
    if wanted.search:
        found = traces.list(project, wanted.model_copy(update={"limit": 1000}))
        where, parameters = "trace_id IN %(ids)s", {"ids": [t.trace_id for t in found] or [""]}
    named = traces.select(
        project,
        "conversation",
        f"conversation IS NOT NULL AND {where}",
        parameters,
        "GROUP BY conversation ORDER BY max(start_ns) DESC, conversation "
        f"LIMIT {wanted.limit:d} OFFSET {offset:d}",
    )
    names: dict[str, Any] = {"names": [name for (name,) in named]}
    if not named:
        return []
    rows = traces.select(
        project,
        "conversation, count(), count(error), max(start_ns), argMin(input_preview, start_ns), "
        "argMax(output_preview, start_ns), any(user), any(workflow), "
        f"groupArray({MAX_TURNS})(trace_id)",
        "conversation IN %(names)s",
        names,
        "GROUP BY conversation ORDER BY max(start_ns) DESC, conversation",
    )
    return [ConversationSummary(*row) for row in rows]
