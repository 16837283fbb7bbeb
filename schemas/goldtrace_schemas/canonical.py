"""One spelling for a JSON value, so that equal values hash alike."""

import hashlib
import json
from typing import Any


def canonical_json(value: Any) -> str:
    # The standard library, unlike orjson, keeps integers past 64 bits and lone surrogates.
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def content_hash(value: Any) -> str:
    return hashlib.sha256(canonical_json(value).encode()).hexdigest()


def fingerprint(value: Any) -> str:
    """A hash short enough to show."""
    return content_hash(value)[:16]
