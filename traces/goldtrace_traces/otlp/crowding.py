"""Refuses a request that is small on the wire and huge once parsed, before it is parsed.

An empty event is two bytes of protobuf and hundreds in memory, and gzip shrinks millions of them
to nothing. So a limit on bytes is not enough.
"""

from typing import Any

from goldtrace_schemas.errors import TooLargeError

# Attributes, items of arrays and the like. An attribute is two: the pair, and its value.
MAX_PARTS = 3_000_000
_PARTS_OF = {"Span": 10, "LogRecord": 10, "Event": 10, "Link": 10}

# A body with fewer parts than this takes little memory, whichever they are.
_HARMLESS_PARTS = 1_000_000
# The first byte of every field of OTLP that holds a message or repeats.
_TAGS = bytes(
    number << 3 | 2 | high for number in (*range(1, 8), 9, 11, 13, 15) for high in (0, 128)
)
_OTHER_BYTES = bytes(set(range(256)) - set(_TAGS))
# Even a field that takes no memory counts a little, so that counting ends soon.
_PLAIN = (0.25, None)
_FIXED_BYTES = {1: 8, 5: 4}


def require_uncrowded(message_type: Any, body: bytes) -> None:
    """Count a protobuf body's parts, unless it plainly has few. Damage is left to the parser."""
    if len(body) < 2 * _HARMLESS_PARTS or len(body.translate(None, _OTHER_BYTES)) < _HARMLESS_PARTS:
        return
    parts, at, end, fields = 0.0, 0, len(body), _fields_of(message_type.DESCRIPTOR, {})
    around: list[tuple[int, Any]] = []
    try:
        while parts <= MAX_PARTS:
            while at >= end:
                end, fields = around.pop()
            tag, at = _varint(body, at)
            if (wire_type := tag & 7) == 2:
                size, at = _varint(body, at)
                count, inner = fields.get(tag >> 3, _PLAIN)
                parts += count
                if inner is None:
                    at += size
                else:
                    around.append((end, fields))
                    end, fields = at + size, inner
            else:
                at = _varint(body, at)[1] if wire_type == 0 else at + _FIXED_BYTES.get(wire_type, 0)
                parts += _PLAIN[0]
    except IndexError:  # The body has ended.
        return
    raise TooLargeError(
        f"The request holds over {MAX_PARTS:,} attributes and values, counting a span, an event or "
        "a link as ten. Send smaller batches."
    )


def _fields_of(descriptor: Any, known: dict[str, Any]) -> dict[int, Any]:
    if descriptor.full_name not in known:
        fields = known[descriptor.full_name] = {}
        for field in descriptor.fields:
            if inner := field.message_type:
                fields[field.number] = _PARTS_OF.get(inner.name, 1), _fields_of(inner, known)
    found: dict[int, Any] = known[descriptor.full_name]
    return found


def _varint(body: bytes, at: int) -> tuple[int, int]:
    if (byte := body[at]) < 128:
        return byte, at + 1
    value = 0
    for length in range(10):
        value |= (body[at + length] & 127) << 7 * length
        if body[at + length] < 128:
            break
    return value, at + length + 1
