"""Keep a request exactly as it was sent, without a second copy of its messages.

A span holds a request's texts in the GenAI conventions' shape, and an `LlmCall` holds them as
messages. The vendor's own shape is kept beside them, with a reference in place of each text.
"""

from collections.abc import Iterable, Sequence
from typing import Any

_REFERENCE = "goldtrace.ref"
_PAYLOAD_KEYS = {
    "text": "content",
    "reasoning": "content",
    "blob": "content",
    "uri": "uri",
    "tool_call": "arguments",
    "tool_call_response": "response",
}


def with_references(document: Any, values: Sequence[Any]) -> Any:
    """Copy a JSON value, replacing each of `values` in it with its position among them.

    A text is recognised by what it says, and a list or an object by its identity.
    """
    texts = {value: at for at, value in enumerate(values) if value and type(value) is str}
    objects = {id(value): at for at, value in enumerate(values) if type(value) in (dict, list)}

    def copy(value: Any) -> Any:
        kind = type(value)
        at = texts.get(value) if kind is str else objects.get(id(value))
        if at is not None:
            return {_REFERENCE: at}
        if kind is dict:
            return {key: copy(item) for key, item in value.items()}
        return [copy(item) for item in value] if kind is list else value

    return copy(document)


def resolved(document: Any, values: Sequence[Any]) -> Any:
    """Undo `with_references`. Raises LookupError if a value that it refers to is missing."""
    if isinstance(document, list):
        return [resolved(item, values) for item in document]
    if not isinstance(document, dict):
        return document
    if len(document) == 1 and isinstance(at := document.get(_REFERENCE), int):
        return values[at]
    return {key: resolved(item, values) for key, item in document.items()}


def payloads(parts: Iterable[dict[str, Any]]) -> list[Any]:
    """What each of the conventions' message parts carries.

    A vendor's own block carries itself. One that has no `type` of its own is wrapped, as `part`.
    """
    return [part.get(_PAYLOAD_KEYS.get(part.get("type", ""), "part"), part) for part in parts]
