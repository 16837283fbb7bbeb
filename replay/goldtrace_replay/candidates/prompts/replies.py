"""Gives a model's reply the form of the workflow's output."""

import json
import re
from contextlib import suppress
from typing import Any

from goldtrace_schemas.trace import LlmCall

_CODE_FENCE = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL)


def output_of(
    text: str | None, tool_calls: list[dict[str, Any]], recorded: LlmCall, like: Any
) -> Any:
    """`like` is the recorded output, if any, which shows the form to give."""
    if tool_calls:
        calls = [{**call, "arguments": _parsed(call["arguments"])} for call in tool_calls]
        was = [_parsed(call.arguments) for reply in recorded.output for call in reply.tool_calls]
        return calls[0]["arguments"] if was == [like] else {"tool_calls": calls}
    parsed = _parsed(text)
    if like is None:  # with nothing to go by, "42" stays text
        return parsed if isinstance(parsed, dict | list) else text
    return text if isinstance(like, str) else parsed


def _parsed(text: Any) -> Any:
    if isinstance(text, str):
        fenced = _CODE_FENCE.fullmatch(text.strip())
        with suppress(ValueError, RecursionError):
            return json.loads(fenced[1] if fenced else text)
    return text
