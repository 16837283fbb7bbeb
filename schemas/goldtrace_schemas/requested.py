"""Which of the tools that a model asked for were run by a marked function, or need none.

A marked function need not have the name that the model knows. It may be an MCP tool that a
framework has given a prefix, a function that an unmarked tool calls, or one that runs any tool.
"""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # A replay's worker imports this module, and starts sooner without pydantic.
    from goldtrace_schemas.trace import ToolCall, ToolRequest

# The names that pydantic-ai, smolagents, LiteLLM, Google's ADK and others give to an answer.
_ANSWER = re.compile(
    r"final_(result(_\w+)?|answer|output)|json_tool_call|set_model_response|structured_output"
)
_HAND_OFF = re.compile(r"(transfer(_back)?|hand_?off)_to_\w+")
# A tool of such a name that takes anything else, such as an amount, is no hand-off.
_HAND_OFF_PARAMETERS = {"agent_name", "agent", "reason", "task_description", "message", "context"}


def acts_on_nothing(name: str, description: Any = None, parameters: Any = None) -> bool:
    """Say whether a tool is a framework's way to give an answer, or to hand over."""
    if _ANSWER.fullmatch(name) or str(description).startswith("Handoff to the "):
        return True
    properties = parameters.get("properties") if isinstance(parameters, dict) else None
    return bool(_HAND_OFF.fullmatch(name)) and set(properties or ()) <= _HAND_OFF_PARAMETERS


def spellings(name: str) -> Iterator[str]:
    """Give a tool's name, and then what it is without each prefix, such as a server's name."""
    yield name
    yield from (name[at + 1 :] for at, sign in enumerate(name) if sign in "_-./:")


def runners(requests: Sequence[ToolRequest], calls: Sequence[ToolCall]) -> list[ToolCall | None]:
    """Give, for each request, the call that it led to, if any. No call is given twice."""
    by_name: dict[str, deque[int]] = defaultdict(deque)
    for at, call in enumerate(calls):
        by_name[call.name].append(at)
    found = [by_name[each.name].popleft() if by_name[each.name] else None for each in requests]
    if None in found:
        taken = set(found)
        free = {at: values_in(call.arguments) for at, call in enumerate(calls) if at not in taken}
        for position, request in enumerate(requests):
            if found[position] is None and free:
                asked, names = values_in(request.arguments), set(spellings(request.name))
                fitting = (
                    at
                    for at, given in free.items()
                    if calls[at].name in names or request.name in given or _overlap(asked, given)
                )
                if (first := next(fitting, None)) is not None:
                    found[position] = first
                    del free[first]
    return [None if at is None else calls[at] for at in found]


def _overlap(asked: set[str], given: set[str]) -> bool:
    """The app may add arguments of its own, or leave some out."""
    return asked == given or bool(asked and given and (asked <= given or given <= asked))


def values_in(value: Any) -> set[str]:
    """Give the plain values in a JSON value as text, whatever their names."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return set().union(*map(values_in, items))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return set() if value is None else {str(value)}
