"""Attributes come from anyone. These helpers accept a value of any type and never raise."""

import ast
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from goldtrace_schemas.characters import whole_characters
from goldtrace_schemas.json_reader import MAX_NESTING, is_too_deep

# Stands for a value that was not recorded, where None is a value that was.
MISSING: Any = object()

_MAX_COUNT = 10**12
# Python's parser needs many times a text's size in memory.
_MAX_REPR_CHARS = 1_000_000


class Positional(NamedTuple):
    """A function's arguments, some of them recorded without their names."""

    args: list[Any]
    kwargs: dict[str, Any]

    def as_value(self) -> Any:
        if len(self.args) + len(self.kwargs) == 1:
            return next(iter([*self.args, *self.kwargs.values()]))
        if not self.args:
            return self.kwargs
        return self._asdict() if self.kwargs else self.args


def parsed(value: Any) -> Any:
    """The value that JSON text spells. Anything else comes back as it is."""
    if not isinstance(value, str):
        return value
    try:
        try:
            result = from_json(value, allow_inf_nan=False, cache_strings=False)
        except (ValueError, TypeError):
            # Python writes NaN and lone surrogates, and only its own parser reads them back.
            lenient = json.loads(value, parse_constant=str, strict=False)
            result = json.loads(whole_characters(json.dumps(lenient, ensure_ascii=False)))
    except (ValueError, RecursionError):
        return value
    # What is too deep stays text, so that a trace can always be written out again.
    may_be_deep = value.count("{") + value.count("[") > MAX_NESTING
    return value if may_be_deep and is_too_deep(result) else result


def structured(value: Any) -> Any:
    """For libraries that leave text unquoted: `42` may be text, but `{"a": 1}` is an object."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        return parsed(value)
    return value


def from_repr(value: Any) -> Any:
    """Like `structured`, and also for an object or list in Python's notation."""
    value = structured(value)
    if not isinstance(value, str) or value[:1] not in ("{", "[") or len(value) > _MAX_REPR_CHARS:
        return value
    try:
        return parsed(as_text(ast.literal_eval(value)))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return value


def as_dict(value: Any) -> dict[str, Any]:
    value = structured(value)
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    value = structured(value)
    return list(value) if isinstance(value, list | tuple) else []


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    try:
        return to_json(value, fallback=str).decode()
    except ValueError:  # Half a surrogate pair, which a case's input or Python's notation may hold.
        return whole_characters(json.dumps(value, ensure_ascii=False, default=str))


def as_name(value: Any) -> str | None:
    if isinstance(value, str):
        return value or None
    return str(value) if type(value) is int else None


def as_number(value: Any) -> float | None:
    value = parsed(value)
    return float(value) if type(value) in (int, float) and abs(value) < 1e300 else None


def as_count(value: Any) -> int | None:
    if type(value) is not int:
        number = None if value is None else as_number(value)
        if number is None:
            return None
        value = int(number)
    return value if 0 <= value < _MAX_COUNT else None


def first(holder: Mapping[str, Any], *keys: str, default: Any = None) -> Any:
    for key in keys:
        if (value := holder.get(key)) is not None:
            return value
    return default


def under(attributes: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {
        key.removeprefix(prefix): value
        for key, value in attributes.items()
        if key.startswith(prefix)
    }


def indexed(attributes: Mapping[str, Any], prefix: str) -> list[dict[str, Any]]:
    """`prefix0.a`, `prefix0.b.c` and `prefix1.a` as `[{"a", "b.c"}, {"a"}]`."""
    items: dict[int, dict[str, Any]] = {}
    for key, value in under(attributes, prefix).items():
        index, _, rest = key.partition(".")
        if index.isdecimal() and len(index) < 10:
            items.setdefault(int(index), {})[rest] = value
    return [items[index] for index in sorted(items)]


def call_arguments(value: Any) -> Any:
    """Decorators record a call as `{"args": [...], "kwargs": {...}}`."""
    if isinstance(value, dict) and value.keys() == {"args", "kwargs"}:
        args, kwargs = value["args"], value["kwargs"]
        if isinstance(args, list) and isinstance(kwargs, dict):
            return Positional(args, kwargs)
    return value
