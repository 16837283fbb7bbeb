"""Setting each new call beside the approved call that it stands for."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from goldtrace_evaluators.values import leaves_by_path, structured
from goldtrace_schemas.trace import ToolCall

# Comparing every call with every other would take quadratic time in a run with hundreds.
_MOST_TRIED = 20


def pair_calls(
    approved: Sequence[ToolCall],
    actual: Sequence[ToolCall],
    distance: Callable[[ToolCall, ToolCall], int],
) -> dict[int, int]:
    """Map the positions of approved calls to those of new calls of the same tool.

    `distance` counts the values that differ. Calls that agree are paired first, and then the
    nearest of the rest. A call is left over only if the other side has no more of that tool.
    """
    # Each dict is an ordered set of the positions that are still free.
    free: dict[Any, dict[int, None]] = defaultdict(dict)
    for position, call in enumerate(actual):
        for key in _keys(call):
            free[key][position] = None
    paired: dict[int, int] = {}

    def rivals(call: ToolCall) -> list[int]:
        """List the calls that share its rarest value, and then the earliest of its tool."""
        rarest = min(filter(None, map(free.get, _keys(call))), key=len, default={})
        return list(
            dict.fromkeys([*islice(rarest, _MOST_TRIED), *islice(free[call.name], _MOST_TRIED)])
        )

    def take(wanted: int, found: int) -> None:
        paired[wanted] = found
        for key in _keys(actual[found]):
            free[key].pop(found, None)

    # A call that fits any arguments chooses last, so that it takes none that another needs.
    for wanted, call in sorted(enumerate(approved), key=lambda each: each[1].arguments is None):
        found = next((at for at in rivals(call) if not distance(call, actual[at])), None)
        if found is not None:
            take(wanted, found)
    near = [
        (distance(call, actual[found]), wanted, found)
        for wanted, call in enumerate(approved)
        if wanted not in paired
        for found in rivals(call)
    ]
    for _, wanted, found in sorted(near):
        if wanted not in paired and found in free[actual[found].name]:
            take(wanted, found)
    for wanted, call in enumerate(approved):
        if wanted not in paired and free[call.name]:
            take(wanted, next(iter(free[call.name])))
    return paired


def _keys(call: ToolCall) -> list[Any]:
    leaves = leaves_by_path(structured(call.arguments))
    return [*((call.name, path, str(value)) for path, value in leaves), call.name]
