"""A limit on how many values JSON holds, checked before it is parsed.

`{},` is three bytes of text and seventy in memory, so a limit on bytes is not enough.
"""

from goldtrace_schemas.errors import TooLargeError

MAX_VALUES = 5_000_000

_OTHER_BYTES = bytes(set(range(256)) - set(b'{[,"'))
_SLICE_BYTES = 2**20


def require_few_values(body: bytes, subject: str, most: int = MAX_VALUES) -> None:
    """An object or an array counts twice: once as an item, and once for holding others."""
    if len(body) <= most:
        return
    marks = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _OTHER_BYTES)
    values = quotes = 0
    for start in range(0, len(marks), _SLICE_BYTES):
        pieces = marks[start : start + _SLICE_BYTES].split(b'"')
        values += sum(map(len, pieces[quotes % 2 :: 2]))  # The other pieces are inside strings.
        quotes += len(pieces) - 1
        if values > most:
            raise TooLargeError(f"{subject} holds over {most:,} JSON values. Send less at once.")
