"""Whether calls came in the order that a suite asks for."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from goldtrace_evaluators.actions.approved import took_effect
from goldtrace_evaluators.arguments import same_arguments
from goldtrace_evaluators.values import structured
from goldtrace_schemas.trace import ToolCall

_ID_NAME = re.compile(r"(?:_id|[a-z]I[dD])$")


def too_early(calls: Sequence[ToolCall], chain: Sequence[str]) -> tuple[ToolCall, str] | None:
    """Find a call that lacks an earlier call of the tool before it in the chain, and say why.

    The earlier call must be about the same thing: ids that both calls name must be equal.
    """
    for first, then in pairwise(chain):
        done: list[dict[str, Any]] = []
        for call in filter(took_effect, calls):
            if call.name == then and not any(_agree(ids, _ids(call)) for ids in reversed(done)):
                about = f" for the same {', '.join(_shared(done[-1], _ids(call)))}" if done else ""
                return call, f"{then}: called without an earlier {first}{about}"
            if call.name == first:
                done.append(_ids(call))
    return None


def _ids(call: ToolCall) -> dict[str, Any]:
    arguments = structured(call.arguments)
    named = arguments.items() if isinstance(arguments, dict) else ()
    return {name: value for name, value in named if _ID_NAME.search(name) and _is_subject(name)}


def _is_subject(name: str) -> bool:
    return not name.lower().startswith(("request", "correlation", "trace"))


def _shared(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    return [name for name in first if name in second]


def _agree(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return all(same_arguments([first[name]], [second[name]]) for name in _shared(first, second))
