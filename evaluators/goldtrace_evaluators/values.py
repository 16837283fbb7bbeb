"""JSON values as checks read, compare and quote them."""

import json
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, TypeGuard

from goldtrace_evaluators.text import comparable
from goldtrace_schemas.wording import as_text

MISSING: Any = object()  # distinct from a null that is really there

_SHOWN_CHARACTERS = 160
_MOST_EMBEDDED_STARTS = 2_000
_ESCAPES = re.compile(r"\\\\|((?:\\u(?!00[0-7])[0-9a-fA-F]{4})+)")
_JSON_START = re.compile(r'\{\s*["}]|\[\s*[-\d"\[\]{tfn]')


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


_decoder = json.JSONDecoder(parse_constant=_refuse_constant)


def parse_json(text: str) -> Any:
    """Raises ValueError for anything but one whole JSON value."""
    try:
        return _decoder.decode(text)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def parsed(value: Any) -> Any:
    """The value that JSON text spells; anything else as it is."""
    if not isinstance(value, str):
        return value
    try:
        return parse_json(value)
    except ValueError:
        return value


def structured(value: Any) -> Any:
    """Like `parsed`, for objects and arrays only: the text "1.0" stays text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        return parsed(value)
    return value


def embedded_json(text: str) -> Iterator[Any]:
    """The objects and arrays that stand anywhere in a text."""
    position = 0
    for _ in range(_MOST_EMBEDDED_STARTS):
        start = _JSON_START.search(text, position)
        if start is None:
            return
        try:
            value, position = _decoder.raw_decode(text, start.start())
        except RecursionError:
            return
        except ValueError:
            position = start.start() + 1
        else:
            yield value


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def searched_text(value: Any) -> str:
    """Give the text that a rule searches. Null is empty, and JSON's escapes hide no letters."""
    if isinstance(value, str) and "\\u" in value and structured(value) is not value:
        return _ESCAPES.sub(lambda run: json.loads(f'"{run[1]}"') if run[1] else run[0], value)
    return "" if value is None else as_text(value, compact=True)


def leaves(value: Any) -> Iterator[Any]:
    """Every scalar inside a value, without the keys."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def prose(value: Any) -> str:
    """The strings inside a value, a line each."""
    return "\n".join(leaf for leaf in leaves(structured(value)) if isinstance(leaf, str))


def storable(text: str) -> str:
    """Spells out half a surrogate pair, which no UTF-8 file or request can hold."""
    return text.encode(errors="backslashreplace").decode()


def shorten(text: str, limit: int = _SHOWN_CHARACTERS) -> str:
    return storable(text if len(text) <= limit else text[:limit] + "…")


def show(value: Any) -> str:
    return "nothing" if value is MISSING else shorten(as_json(value))


def is_number(value: Any) -> TypeGuard[float]:
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) and not isinstance(value, bool)


def same(actual: Any, wanted: Any, tolerance: float = 0, ignore_case: bool = False) -> bool:
    """JSON equality: 1 is 1.0, but true is not 1. Texts that look the same are equal."""
    if isinstance(actual, str) and isinstance(wanted, str):
        return actual == wanted or comparable(actual, ignore_case) == comparable(
            wanted, ignore_case
        )
    if is_number(actual) and is_number(wanted):
        # In binary floating point, 1.1 - 1.0 is more than 0.1.
        return abs(Decimal(str(actual)) - Decimal(str(wanted))) <= Decimal(str(tolerance))
    if isinstance(actual, dict) and isinstance(wanted, dict):
        return actual.keys() == wanted.keys() and all(
            same(actual[key], wanted[key], tolerance, ignore_case) for key in wanted
        )
    if isinstance(actual, list) and isinstance(wanted, list):
        return len(actual) == len(wanted) and all(
            same(*pair, tolerance, ignore_case) for pair in zip(actual, wanted, strict=True)
        )
    return type(actual) is type(wanted) and bool(actual == wanted)


def leaves_by_path(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves_by_path(item, f"{path}.{key}" if path else str(key))
    elif isinstance(value, list):
        for item in value:
            yield from leaves_by_path(item, path)
    else:
        yield path, value
