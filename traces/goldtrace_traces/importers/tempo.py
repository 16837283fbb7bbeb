"""OTLP as Grafana Tempo and Jaeger's version 3 API give it: wrapped, and under older names."""

import base64
import re
from typing import Any

from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.span import Span
from goldtrace_traces.dialects.values import as_dict, as_list, first
from goldtrace_traces.otlp import from_json

# Protobuf's own JSON writes the 8 or 16 bytes of an id in base 64, which always ends in padding.
_BASE64_ID = re.compile(r"[\w+/-]{11}=|[\w+/-]{22}==", re.ASCII)
_ID_DIGITS = {"traceId": 32, "spanId": 16, "parentSpanId": 16}


def read(record: dict[str, Any]) -> list[Span] | None:
    holder = as_dict(first(record, "trace", "result", default=record))
    groups = first(holder, "batches", "resourceSpans")
    if not (isinstance(groups, list) and any(map(_scopes, groups))):
        return None
    request = {
        "resourceSpans": [
            {**as_dict(group), "scopeSpans": list(map(_scope, _scopes(group)))} for group in groups
        ]
    }
    decoded = from_json.spans(request)
    if decoded.rejected:
        raise GoldtraceError(decoded.reason)
    return decoded.spans


def _scopes(group: Any) -> list[Any]:
    return as_list(first(as_dict(group), "scopeSpans", "instrumentationLibrarySpans"))


def _scope(scope: Any) -> dict[str, Any]:
    scope = as_dict(scope)
    return {
        "scope": first(scope, "scope", "instrumentationLibrary"),
        "spans": list(map(_with_hex_ids, as_list(scope.get("spans")))),
    }


def _with_hex_ids(holder: Any) -> Any:
    if not isinstance(holder, dict):
        return holder
    ids = {key: _hex(holder[key], digits) for key, digits in _ID_DIGITS.items() if holder.get(key)}
    return holder | ids | {"links": list(map(_with_hex_ids, as_list(holder.get("links"))))}


def _hex(given: Any, digits: int) -> Any:
    if not isinstance(given, str):
        return given
    # Grafana drops an id's leading zeros.
    text = base64.urlsafe_b64decode(given).hex() if _BASE64_ID.fullmatch(given) else given
    return text.zfill(digits)
