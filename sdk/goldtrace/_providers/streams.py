"""Cut a streamed reply's bytes into events, however the network has split them."""

import json
import struct
from collections.abc import Iterator

from goldtrace._providers.provider import Json


def server_sent_events(unread: bytearray) -> Iterator[Json | None]:
    """Take each whole line out of `unread`, and yield its event. None marks the stream's end."""
    end = unread.rfind(b"\n") + 1
    lines = unread[:end].split(b"\n")
    del unread[:end]
    for line in lines:
        if line.startswith(b"data:") and (data := line[5:].strip()):
            yield None if data == b"[DONE]" else json.loads(data)


def aws_events(unread: bytearray) -> Iterator[Json | None]:
    """Take each whole frame of AWS's binary framing out of `unread`, and yield it by its name."""
    while len(unread) >= 12:
        size, headers_size = struct.unpack_from(">II", unread)
        if len(unread) < size:
            return
        headers = dict(_aws_headers(unread[12 : 12 + headers_size]))
        payload = json.loads(unread[12 + headers_size : size - 4])
        del unread[:size]
        if name := headers.get(":event-type"):
            yield {name: payload}
        else:
            yield {"error": {"type": headers.get(":exception-type"), **payload}}


def _aws_headers(packed: bytearray) -> Iterator[tuple[str, str]]:
    """Bedrock's headers are all strings: a name, a byte for the type, a length and the value."""
    while packed:
        value_at = packed[0] + 4
        end = value_at + struct.unpack_from(">H", packed, value_at - 2)[0]
        yield packed[1 : value_at - 3].decode(), packed[value_at:end].decode()
        packed = packed[end:]
