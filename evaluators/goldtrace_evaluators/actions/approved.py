"""Which calls count as actions, and which of them a case approves."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from goldtrace_evaluators.arguments import ArgumentRules, rule_of
from goldtrace_evaluators.prose import is_prose
from goldtrace_evaluators.values import leaves_by_path, structured
from goldtrace_schemas.case import Case
from goldtrace_schemas.trace import Recording, ToolCall

# Many tools report a refusal in their result, so that the model can read it.
_REFUSAL = re.compile(r"\s*(?:error|failed)\s*(?:[:!(-]|$|to |executing |calling )", re.IGNORECASE)
_ERROR_KEYS = ("error", "isError", "is_error")
_SUCCESS_KEYS = ("ok", "success")


def calls_of(recording: Recording) -> list[ToolCall]:
    """A recording does not say how retrievals and tools interleave, so retrievals come first."""
    return [*recording.retrievals, *recording.tool_calls]


def took_effect(call: ToolCall) -> bool:
    """A call that was refused changed nothing. A stubbed one might have gone through."""
    if call.answered_from == "stub":
        return True
    if call.error is not None or call.error_type is not None:
        return False
    result = structured(call.result)
    if isinstance(result, dict):
        return not (
            any(result.get(key) for key in _ERROR_KEYS)
            or any(result.get(key) is False for key in _SUCCESS_KEYS)
            or result.get("status") in ("error", "failed")
        )
    return not (isinstance(result, str) and _REFUSAL.match(result))


def approves_actions(case: Case) -> bool:
    """Say whether the case tells what should be done, even if that is nothing."""
    if case.expected_actions is not None:
        return True
    recorded, review = case.recorded, case.review
    if recorded is None or (review is not None and review.verdict != "approved"):
        return False
    # A hand-written case may bring the results of reads, and mean nothing by the lack of a write.
    return bool(recorded.has_outcome or review or any(c.writes for c in recorded.tool_calls))


def approved_calls(
    case: Case, counts: Callable[[ToolCall], bool] = lambda call: call.writes
) -> list[ToolCall]:
    """Give the case's `expected_actions`, or else those of its approved calls that count."""
    if case.expected_actions is not None:
        return [
            ToolCall(name=each.name, arguments=each.arguments) for each in case.expected_actions
        ]
    if case.recorded is None or not approves_actions(case):
        return []
    return [call for call in calls_of(case.recorded) if counts(call) and took_effect(call)]


def prose_in(call: ToolCall, rules: ArgumentRules) -> list[str]:
    """Name the arguments that a judge would read if they were reworded."""
    return [
        path
        for path, value in leaves_by_path(structured(call.arguments))
        if isinstance(value, str)
        and (rule := rule_of(path, rules)) in ("judge", None)
        and (rule or is_prose(path.rpartition(".")[2], value))
    ]


def recorded_calls(cases: Sequence[Case]) -> Iterator[ToolCall]:
    for case in cases:
        if case.recorded:
            yield from calls_of(case.recorded)


def declared_parameters(cases: Sequence[Case]) -> dict[str, dict[str, dict[str, Any]]]:
    """Map each tool to the JSON Schemas of its parameters, as the recorded models were shown."""
    declared = {}
    for case in cases:
        for call in case.recorded.llm_calls[:1] if case.recorded else ():
            for tool in call.tools:
                schema = tool.parameters
                properties = schema.get("properties") if isinstance(schema, dict) else None
                if tool.name not in declared and isinstance(properties, dict):
                    declared[tool.name] = {
                        name: each for name, each in properties.items() if isinstance(each, dict)
                    }
    return declared
