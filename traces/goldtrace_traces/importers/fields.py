"""Turning a file's fields into a span's."""

import hashlib
import json
import re
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from goldtrace_schemas.characters import whole_characters
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_traces.otlp.decoded import LATEST_NS

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Pydantic tells seconds from milliseconds; a number this large is in a finer unit still.
_LARGEST_MILLISECONDS = 10**14


def derived_id(text: str, digits: int) -> str:
    """The same on every import, which is how a second one is recognised."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:digits]


def hex_id(text: str, digits: int) -> str:
    """Keep an id that has this many hex digits, as a UUID has 32, and derive one from any other."""
    plain = text.replace("-", "").lower()
    is_hex = re.fullmatch(f"[0-9a-f]{{{digits}}}", plain) and plain.strip("0")
    return plain if is_hex else derived_id(text, digits)


def json_text(value: Any) -> str:
    return whole_characters(json.dumps(value, ensure_ascii=False))


def attribute(value: Any) -> Any:
    if isinstance(value, str):
        return whole_characters(value)
    if isinstance(value, int | float) and abs(value) < 2**63:
        return value
    return json_text(value)


def epoch_ns(value: Any, field: str) -> int:
    """A time without a zone is in UTC."""
    while isinstance(value, int | float) and _LARGEST_MILLISECONDS < value < LATEST_NS:
        value /= 1000
    try:
        moment = _moments().validate_python(value)
    except ValidationError as error:
        raise GoldtraceError(
            f"{field} is {json_text(value)[:80]}, which is not a time. Write it as "
            "2026-03-01T14:00:00Z, or as seconds since 1970."
        ) from error
    since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    return min(max(since // timedelta(microseconds=1) * 1000, 0), LATEST_NS)


@cache
def _moments() -> TypeAdapter[datetime]:
    return TypeAdapter(datetime)
