"""Messages as lines of JSON, so that reading one can never run code.

A message is any dataclass or named tuple that `messages.py` defines or imports. Its fields may hold
JSON values, other such classes, tuples, sets, bytes, datetimes and dicts with any of these as keys.
A subclass of str, int or float, such as an app's enum, arrives as the plain value.
"""

import base64
import dataclasses
import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

from goldtrace_replay.worker import messages

# What JSON lacks is written as {"$": its type, "of": its parts}.
_TAG = "$"
_PLAIN = frozenset([str, int, float, bool, type(None)])

_FIELDS: dict[type, tuple[str, ...]] = {
    kind: getattr(kind, "_fields", None) or tuple(getattr(kind, "__dataclass_fields__", ()))
    for kind in vars(messages).values()
    if isinstance(kind, type) and (dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"))
}
_CLASSES = {kind.__name__: kind for kind in _FIELDS}
_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "dict": dict,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "bytes": base64.b64decode,
    "datetime": datetime.fromisoformat,
}


def encode(message: object) -> bytes:
    """Give one line, with its line ending. Raises TypeError for a value of any other type."""
    return json.dumps(_tagged(message), check_circular=False).encode() + b"\n"


def decode(line: bytes) -> Any:
    """Raises ValueError for anything that `encode` did not write."""
    try:
        return _decoder.decode(line.decode())
    except (LookupError, TypeError, RecursionError) as error:
        raise ValueError(f"not a message: {error!r}") from None


def _tagged(value: Any) -> Any:
    kind = type(value)
    if kind in _FIELDS:
        return {_TAG: kind.__name__, "of": _each([getattr(value, name) for name in _FIELDS[kind]])}
    if isinstance(value, dict):
        if _TAG in value or not all(type(key) is str for key in value):
            return {_TAG: "dict", "of": [_each(pair) for pair in value.items()]}
        return dict(zip(value, _each(value.values()), strict=True))
    if isinstance(value, list):
        return _each(value)
    for container in (tuple, set, frozenset):
        if isinstance(value, container):
            return {_TAG: container.__name__, "of": _each(value)}
    if isinstance(value, bytes):
        return {_TAG: "bytes", "of": base64.b64encode(value).decode()}
    if isinstance(value, datetime):
        return {_TAG: "datetime", "of": value.isoformat()}
    return value


def _each(values: Any) -> list[Any]:
    return [value if type(value) in _PLAIN else _tagged(value) for value in values]


def _untagged(found: dict[str, Any]) -> Any:
    if _TAG not in found:
        return found
    if kind := _CLASSES.get(found[_TAG]):
        return kind(*found["of"])
    return _BUILDERS[found[_TAG]](found["of"])


_decoder = json.JSONDecoder(object_hook=_untagged)
