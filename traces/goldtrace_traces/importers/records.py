"""The JSON objects in a file, each with its place, read a line at a time where the file allows."""

import gzip
import json
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import IO, Any

from goldtrace_schemas.errors import GoldtraceError, TooLargeError
from goldtrace_schemas.json_reader import decode, read_records

MAX_JSON_BYTES = 64 * 2**20

# Logs hold raw control characters and NaN, which a span keeps as text.
_DECODER = json.JSONDecoder(strict=False, parse_constant=str)


def stream_records(file: IO[bytes], name: str) -> Iterator[tuple[str, Any]]:
    source: Any = gzip.GzipFile(fileobj=file) if name.lower().endswith(".gz") else file
    try:
        for line, content in _texts(source):
            if len(content) > MAX_JSON_BYTES:
                raise TooLargeError(
                    f"{name}, line {line}: one JSON text may have {MAX_JSON_BYTES // 2**20} MiB. "
                    "Write the file as JSON Lines, which may be of any length."
                )
            for record in read_records(decode(content, name, line), name, _DECODER, line):
                yield f"{name}, {record.where}", record.value
    except (OSError, EOFError, zlib.error) as error:
        raise GoldtraceError(f"{name} cannot be read: {error}.") from error


def _texts(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each line, or the whole file if its first line leaves a value open."""
    number, is_first = 0, True
    while content := file.readline(MAX_JSON_BYTES + 1):
        number += 1
        if is_first and content.rstrip().endswith((b"{", b"[", b",")):
            content += file.read(MAX_JSON_BYTES + 1 - len(content))
        is_first = is_first and not content.removeprefix(BOM_UTF8).strip()
        yield number, content
