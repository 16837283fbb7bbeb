"""Keep secrets out of a frozen baseline, which is made to be committed."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any

_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SHORTEST_SECRET = 8
# SORT_KEY=created_at names a column. Scrubbing it would change results that the workflow reads,
# and would let a call with any other column match.
_NAMES_DATA = re.compile(
    r"(?:^|_)(?:SORT|ORDER|GROUP|PARTITION|PRIMARY|FOREIGN|RANGE|SHARD|ROUTING|CACHE|INDEX|JOIN"
    r"|LOOKUP|FILTER|COLUMN|FIELD|ROW|ID|OBJECT|PROJECT|SPACE|ISSUE|TEXT|CONTENT|METADATA|INPUT"
    r"|OUTPUT|MEMORY|FLAG|FEATURE)_?KEY$|(?:^|_)(?:BOS|EOS|PAD|STOP|SEP|END|START)_TOKEN$",
    re.IGNORECASE,
)
_PLAIN_WORDS = re.compile(r"[\W_]*(?:[A-Za-z][a-z]+|[A-Z]{2,12})(?:[\W_]|[A-Z][a-z]+|[a-z])*+")


def scrubber() -> Callable[[Any], Any]:
    """Give a function that copies a JSON value without the environment's secrets, or their like."""
    from goldtrace_traces.redaction import RedactionRules, Redactor  # a replay never needs it

    secrets = [
        value
        for name, value in os.environ.items()
        if _SECRET_VARIABLE.search(name)
        and len(value) >= _SHORTEST_SECRET
        and not (_NAMES_DATA.search(name) and _PLAIN_WORDS.fullmatch(value))
    ]
    secrets.sort(key=len, reverse=True)  # one may contain another
    redactor = Redactor(RedactionRules(), os.urandom(32))
    return lambda value: redactor.redact_value(_without(secrets, value))


def _without(secrets: Sequence[str], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without(secrets, each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without(secrets, each) for each in value]
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, "[secret]")
    return value
