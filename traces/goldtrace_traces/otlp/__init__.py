"""OTLP export requests, in protobuf or JSON, as spans that can always be written as JSON.

`crowding` refuses a body that would be huge once parsed. `from_protobuf` or `from_json` then gives
the spans, with a count of those that were rejected (`decoded`). `to_json` goes the other way.
"""

from goldtrace_schemas.errors import GoldtraceError
from goldtrace_traces.otlp import from_json, from_protobuf
from goldtrace_traces.otlp.decoded import MAX_NESTING, Decoded

__all__ = ["JSON", "MAX_NESTING", "PROTOBUF", "Decoded", "decode_logs", "decode_traces", "is_json"]

JSON = "application/json"
PROTOBUF = "application/x-protobuf"


class UnsupportedContentTypeError(GoldtraceError):
    status = 415


def is_json(content_type: str) -> bool:
    """False for protobuf. Any other type is refused."""
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type not in (JSON, PROTOBUF, "application/protobuf"):
        raise UnsupportedContentTypeError(
            f"Content-Type {content_type[:100]!r} is not OTLP. Send {PROTOBUF} or {JSON}."
        )
    return media_type == JSON


def decode_traces(body: bytes, content_type: str) -> Decoded:
    """Raises `GoldtraceError` if the body as a whole cannot be read."""
    if is_json(content_type):
        return from_json.spans(from_json.parse(body))
    return from_protobuf.spans(body)


def decode_logs(body: bytes, content_type: str) -> Decoded:
    """Each log record that names a trace, as a span of kind `log`."""
    if is_json(content_type):
        return from_json.logs(from_json.parse(body))
    return from_protobuf.logs(body)
