"""Python values as a trace holds them, and back again."""

import base64
import dataclasses
import json
import math
from collections import deque
from collections.abc import KeysView, ValuesView
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from types import MappingProxyType
from typing import Any, get_args
from uuid import UUID

import orjson

from goldtrace_schemas.canonical import canonical_json
from goldtrace_schemas.errors import GoldtraceError, describe_invalid

MAX_CHARACTERS = 8_000_000
MAX_DEPTH = 64
TOO_LARGE = "<too large>"

# Charged for every item, so that the size limit also bounds the time spent on small items.
_ITEM_CHARACTERS = 16
_BINARY_PREFIX = "data:application/x-python-bytes;base64,"
_SEQUENCES = (list, tuple, deque, range, KeysView, ValuesView)
_NON_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


class _TooLargeError(Exception):
    pass


class Snapshot:
    """Copies values into JSON values, within one size limit, and never raises.

    What has no JSON form becomes `<ClassName>`. Its repr is not used: that may hold a secret, and
    holds an address that would keep a replayed call from matching its recording.
    """

    __slots__ = ("_ancestors", "_room", "lost_types", "problem")

    def __init__(self) -> None:
        self.problem: str | None = None
        self.lost_types = False  # whether a copy holds something that was not plain JSON
        self._room = MAX_CHARACTERS
        self._ancestors: list[int] = []

    @property
    def full(self) -> bool:
        return self._room < 0

    def take(self, value: Any) -> Any:
        try:
            return self._copy(value)
        except _TooLargeError:
            self.problem = f"it is larger than {MAX_CHARACTERS:,} characters"
            return TOO_LARGE

    def _spend(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise _TooLargeError

    def _copy(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            self._room -= len(value)  # `_spend`, inlined on the commonest path
            if self._room < 0:
                raise _TooLargeError
            return value
        if kind is int or kind is bool or value is None:
            return value
        if kind is float:
            if math.isfinite(value):
                return value
            self.lost_types = True
            return _NON_FINITE[repr(value)]
        if kind is not dict and kind is not list:
            self.lost_types = True
        ancestors = self._ancestors
        if id(value) in ancestors:
            return self._leave_out(value, "contains itself")
        if len(ancestors) >= MAX_DEPTH:
            return self._leave_out(value, f"is nested more than {MAX_DEPTH} deep")
        ancestors.append(id(value))
        try:
            return self._copy_container(value)
        except _TooLargeError:
            raise
        except Exception:
            return self._leave_out(value, "has no JSON form")
        finally:
            ancestors.pop()

    def _copy_container(self, value: Any) -> Any:
        copy = self._copy
        if isinstance(value, (dict, MappingProxyType)):
            self._spend(_ITEM_CHARACTERS * len(value))
            copied = {}
            for key, item in value.items():
                short = type(key) is str and len(key) <= _ITEM_CHARACTERS
                copied[key if short else self._key(key)] = copy(item)
            return copied
        if isinstance(value, _SEQUENCES):
            self._spend(_ITEM_CHARACTERS * len(value))
            return [copy(item) for item in value]
        if isinstance(value, (set, frozenset)):
            self._spend(_ITEM_CHARACTERS * len(value))
            return sorted(map(copy, value), key=canonical_json)
        if isinstance(value, (bytes, bytearray)):
            self._spend(len(value) * 4 // 3)
            return _bytes_as_text(value)
        return copy(_simpler(value))

    def _key(self, key: Any) -> str:
        copied = self._copy(key)
        if type(copied) is str:
            return copied
        self.lost_types = True
        return canonical_json(copied)

    def _leave_out(self, value: Any, reason: str) -> str:
        name = type(value).__name__
        self.problem = self.problem or f"a value of type {name} {reason}"
        return f"<{name}>"


def _simpler(value: Any) -> Any:
    """One step towards JSON. Iterators are refused, since reading one takes its items away."""
    kind = type(value)
    if isinstance(value, Enum):
        return value.value
    if hasattr(kind, "model_dump"):
        return value.model_dump(by_alias=True, warnings=False)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, (int, float)):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, (Decimal, UUID, PurePath)) or kind.__module__ in (
        "ipaddress",
        "pydantic.networks",
    ):
        return str(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if kind.__module__ == "numpy":
        # A range stands in for an array too large to convert, and exhausts the limit at once.
        return value.tolist() if value.size < MAX_CHARACTERS // 16 else range(value.size + 1)
    raise TypeError(kind)


def _bytes_as_text(value: bytes | bytearray) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return _BINARY_PREFIX + base64.b64encode(value).decode()


def to_json_value(value: Any) -> Any:
    return Snapshot().take(value)


def json_text(value: Any) -> str:
    try:
        return orjson.dumps(value).decode()
    except TypeError:  # an integer past 64 bits, or half a surrogate pair
        return json.dumps(value, separators=(",", ":"))


def restore(value: Any, annotation: Any) -> Any:
    """A fresh copy of a JSON value, as the annotated type where JSON cannot express that type.

    Python does not enforce annotations, so plain data is never coerced or refused: `"007"` stays
    text under `int`. Data that no longer fits a model or dataclass is an error.
    """
    plain = _with_bytes(value)
    if value is None or annotation in (Any, str, int, bool, dict, list, None):
        return plain
    from pydantic import PydanticUserError, TypeAdapter, ValidationError

    try:
        adapter = TypeAdapter(annotation)
        try:
            restored = adapter.validate_python(plain, strict=False, by_name=True)
        except ValidationError:  # computed fields are recorded, but a model may forbid them
            restored = adapter.validate_python(plain, strict=False, by_name=True, extra="ignore")
    except PydanticUserError:
        return plain
    except ValidationError as error:
        if not _names_a_model(annotation):
            return plain
        raise GoldtraceError(
            f"The recorded value does not fit {error.title} ({describe_invalid(error)}). "
            "Record it again, or correct the case."
        ) from None
    return plain if _is_json(restored) else restored


def _with_bytes(value: Any) -> Any:
    if type(value) is dict:
        return {key: _with_bytes(item) for key, item in value.items()}
    if type(value) is list:
        return [_with_bytes(item) for item in value]
    if isinstance(value, str) and value.startswith(_BINARY_PREFIX):
        return base64.b64decode(value.removeprefix(_BINARY_PREFIX))
    return value


def _names_a_model(annotation: Any) -> bool:
    return (
        hasattr(annotation, "model_fields")
        or dataclasses.is_dataclass(annotation)
        or any(map(_names_a_model, get_args(annotation)))
    )


def _is_json(value: Any) -> bool:
    if type(value) is dict:
        return all(type(key) is str and _is_json(item) for key, item in value.items())
    if type(value) is list:
        return all(map(_is_json, value))
    if type(value) is float:
        return math.isfinite(value)
    return value is None or type(value) in (str, int, bool)
