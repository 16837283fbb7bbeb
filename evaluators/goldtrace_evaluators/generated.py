"""Values that a workflow makes up anew in each run, such as request ids and timestamps.

A replay worker imports this module, so it uses the standard library alone.
"""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from goldtrace_evaluators.values import is_number

_RANDOM = re.compile(
    r"(?i)(?:[a-z]{1,12}[-_:])?"
    r"(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{8,})"
)
_GENERATED_NAME = re.compile(
    r"(?:^|_)(?:(?:request|req|correlation|trace|idempotency|dedupe?|operation)_?(?:id|key|token)"
    r"|nonce|timestamp|ts|created_at|updated_at|requested_at)$"
)
_ID_OR_TIME_NAME = re.compile(r"(?:^|_)(?:id|uuid|key|token|ref|reference|seq|seed|time|at)$")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DATE_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_EPOCH_SECONDS = (1e9, 4e9)
_LONGEST_RUN_SECONDS = 300


def could_be_generated(name: str, value: Any) -> bool:
    """Rule out amounts, choices, dates and sentences. They vary only when the agent errs."""
    if looks_generated(name, value) or moment(name, value) is not None:
        return True
    is_named = _ID_OR_TIME_NAME.search(_snake_case(name)) is not None
    if not isinstance(value, str):
        return is_named and is_number(value)
    if len(value.split()) != 1 or _DATE.fullmatch(value):
        return False
    return is_named or (len(value) >= 6 and bool(re.search(r"\d", value)) and "@" not in value)


def looks_generated(name: str, value: Any) -> bool:
    """Go by the name and the shape alone, for when no baseline has shown how a value behaves."""
    if not (is_number(value) or isinstance(value, str)) or value == "":
        return False
    return bool(
        _GENERATED_NAME.search(_snake_case(name))
        or (isinstance(value, str) and _RANDOM.fullmatch(value))
        or _is_off_the_minute(moment(name, value))
    )


def same_moment(name: str, approved: Any, actual: Any) -> bool:
    """Say whether two times were read from the clock in one run. People choose whole minutes."""
    first, second = moment(name, approved), moment(name, actual)
    if first is None or second is None or abs(first - second) > _LONGEST_RUN_SECONDS:
        return False
    return _is_off_the_minute(first) or _is_off_the_minute(second)


def moment(name: str, value: Any) -> float | None:
    """Read an ISO 8601 time, or a number under a time's name, as seconds since 1970."""
    if isinstance(value, str) and _DATE_AND_TIME.match(value):
        try:
            time = datetime.fromisoformat(value)
        except ValueError:
            return None
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    if is_number(value) and re.search(r"time|(?:^|_)(?:ts|at|now|epoch)(?:_|$)", _snake_case(name)):
        for per_second in (1, 10**3, 10**6, 10**9):
            if _EPOCH_SECONDS[0] * per_second < value < _EPOCH_SECONDS[1] * per_second:
                return value / per_second
    return None


def _is_off_the_minute(seconds: float | None) -> bool:
    return seconds is not None and 0 < seconds % 60 != 59  # 23:59:59 is a chosen time too


@lru_cache(maxsize=4096)
def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
