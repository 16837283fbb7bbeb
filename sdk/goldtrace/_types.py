"""The Python types that JSON loses, noted beside a recorded value so that replay can restore them.

A trace holds `{1: (date(2026, 1, 5), 2)}` as `{"1": ["2026-01-05", 2]}`, which people and
evaluators can read. A mark, `[path, kind]`, says what one part of that was: here, that the text is
a date and the list a tuple. A mark of the kind "keys" has a third item, the marks of the keys.
Inner marks come before outer ones, so they can be applied in order.
"""

import dataclasses
import functools
import json
import math
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

from goldtrace._source import path_of
from goldtrace._values import restore, to_json_value
from goldtrace_schemas.canonical import canonical_json

Mark = list[Any]

_DEFAULT_FACTORIES = {each.__name__: each for each in (int, float, str, list, dict, set)}


def _as_bytes(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else value


# Each kind is the name of a type, and makes a value of it from its JSON form.
_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "deque": deque,
    "Counter": Counter,
    "OrderedDict": OrderedDict,
    "bytes": _as_bytes,
    "bytearray": lambda value: bytearray(_as_bytes(value)),
    "float": float,
    "Decimal": Decimal,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "time": time.fromisoformat,
    "timedelta": lambda seconds: timedelta(seconds=seconds),
    "UUID": UUID,
    "Path": Path,
    "ndarray": lambda items: sys.modules["numpy"].array(items),
    "json": json.loads,  # for a key that was not text
    **{
        f"defaultdict {name}": functools.partial(defaultdict, factory)
        for name, factory in _DEFAULT_FACTORIES.items()
    },
}


def marks_of(value: Any, copied: Any, path: tuple[Any, ...] = ()) -> Iterator[Mark]:
    """List what `value` was, wherever its JSON form `copied` does not show that."""
    kind = type(value)
    if kind in (str, int, bool) or value is None or (kind is float and math.isfinite(value)):
        return
    for step, item in _parts(value, copied):
        yield from marks_of(item, copied[step], (*path, step))
    if isinstance(value, dict) and any(type(key) is not str for key in value):
        yield from _key_marks(value, copied, path)
    if name := _kind_of(value):
        yield [list(path), name]


def _parts(value: Any, copied: Any) -> Iterator[tuple[Any, Any]]:
    """Pair each item of a container with the key or index that it has in the copy."""
    if isinstance(copied, dict):
        if isinstance(value, dict) and len(value) == len(copied):
            yield from zip(copied, value.values(), strict=True)
        elif dataclasses.is_dataclass(value) and not hasattr(value, "model_dump"):
            yield from ((name, getattr(value, name)) for name in copied)
    elif isinstance(copied, list):
        if isinstance(value, set | frozenset):
            value = sorted(value, key=lambda item: canonical_json(to_json_value(item)))
        if isinstance(value, list | tuple | deque):
            yield from enumerate(value)


def _key_marks(value: dict[Any, Any], copied: Any, path: tuple[Any, ...]) -> Iterator[Mark]:
    """Give the marks that all keys share, or else each key's own."""
    if not isinstance(copied, dict) or len(value) != len(copied):
        return
    by_key = {}
    for key, text in zip(value, copied, strict=True):
        plain = to_json_value(key)
        by_key[text] = [*([] if isinstance(plain, str) else [[[], "json"]]), *marks_of(key, plain)]
    first = next(iter(by_key.values()))
    yield [list(path), "keys", first if all(each == first for each in by_key.values()) else by_key]


def _kind_of(value: Any) -> str | None:
    kind = type(value)
    if _can_be_validated(kind):
        return path_of(kind)
    if isinstance(value, PurePath):
        return "Path"
    if kind is defaultdict:
        name = f"defaultdict {getattr(value.default_factory, '__name__', None)}"
        return name if name in _BUILDERS else None
    return next((base.__name__ for base in kind.__mro__ if base.__name__ in _BUILDERS), None)


def _can_be_validated(kind: type) -> bool:
    """Say whether this is an enum, a model, a dataclass or a named tuple."""
    return (
        issubclass(kind, Enum)
        or hasattr(kind, "model_validate")
        or dataclasses.is_dataclass(kind)
        or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
    )


def with_types(value: Any, marks: list[Mark] | None) -> Any:
    """Give a copy of a JSON value with its marks applied. `value` itself is never changed.

    A mark that no longer fits, as after redaction or an edit by hand, leaves its part as it is.
    """
    if not marks:
        return value
    holder = [restore(value, Any)]
    for mark in marks:
        with suppress(Exception):
            steps: list[Any] = [0, *mark[0]]
            *above, last = steps
            parent = functools.reduce(lambda part, step: part[step], above, holder)
            parent[last] = _build(parent[last], *mark[1:])
    return holder[0]


def _build(value: Any, kind: str, key_marks: Any = None) -> Any:
    if kind == "keys":
        shared = isinstance(key_marks, list)
        return {
            with_types(key, key_marks if shared else key_marks.get(key)): item
            for key, item in value.items()
        }
    if kind in _BUILDERS:
        return _BUILDERS[kind](value)
    # A dataset is only data: it may name a class that the app has loaded, but imports nothing.
    module, _, name = kind.partition(":")
    found: Any = functools.reduce(getattr, name.split("."), sys.modules[module])
    if not _can_be_validated(found):
        return value
    if issubclass(found, Enum):
        return found(value)
    if issubclass(found, tuple):
        return found._make(value)
    return restore(value, found)
