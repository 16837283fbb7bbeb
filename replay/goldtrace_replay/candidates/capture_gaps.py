"""Find what a stored case lacks because its trace was not captured whole.

Promotion leaves such a trace out, but release 0.1 kept it, with a placeholder for the missing
value. Running a candidate on a placeholder would charge it with a failure that is not its own.
"""

import re
from typing import Any

from goldtrace_schemas.case import Case
from goldtrace_schemas.trace import Recording, ToolCall

_TOO_LARGE = "<too large>"
# The SDK writes a class's name for a value that has no JSON form. Markup such as <br>, and masks
# such as <PERSON>, are a user's own text.
_OBJECT = re.compile(
    r"<(?:_?[A-Z]\w*[a-z]\w*|generator|coroutine|function|method|module|socket|memoryview|complex"
    r"|\w+iterator|async_generator|object|dict|list)>"
)


def why_not_replayable(case: Case) -> str | None:
    if _lacks_input(case.input, case.recorded):
        lack = "its input"
    elif any(_lacks_input(turn.input, turn.recorded) for turn in case.earlier_turns):
        lack = "the input of an earlier turn"
    elif case.recorded and case.expected == case.recorded.output == _TOO_LARGE:
        lack = "its approved output"
    else:
        return None
    return (
        f"The case cannot be replayed, because {lack} was not recorded whole. "
        "Remove it from the dataset."
    )


def _lacks_input(given: Any, recorded: Recording | None) -> bool:
    if recorded is None or recorded.trace_id is None:
        return False  # a person wrote it
    if given == _TOO_LARGE:
        return True
    if recorded.started_at is not None:
        return False  # only release 0.1 kept no time
    if given is not None:
        return _holds_object(given)
    # None is a true input, unless the tracing library recorded no content at all.
    silent = any(not call.messages for call in recorded.llm_calls)
    return silent or (recorded.output is None and recorded.error is None)


def is_whole(call: ToolCall) -> bool:
    """Say whether a call's recorded result is the one that the workflow was given."""
    if call.result is None and call.arguments is None and call.error is None:
        return call.span_id is None or bool(getattr(call, "documents", None))
    from_first_release = call.source_hash is not None and call.function is None
    return call.result != _TOO_LARGE and not (from_first_release and _holds_object(call.result))


def _holds_object(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_object, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and value[:1] == "<" and _OBJECT.fullmatch(value) is not None
