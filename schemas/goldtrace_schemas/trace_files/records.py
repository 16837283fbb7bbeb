"""The JSON objects in a file, each with its place, read a line at a time where the file allows."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any

from goldtrace_schemas.errors import GoldtraceError, TooLargeError

MAX_JSON_CHARS = 64 * 2**20

_DECODER = json.JSONDecoder(strict=False, parse_constant=str)
_NOT_SPACE = re.compile(r"\S")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")

Located = Iterator[tuple[str, Any]]


def read_records(file: IO[bytes], name: str) -> Located:
    """JSON Lines, an array, or indented objects one after another."""
    try:
        source: Any = gzip.GzipFile(fileobj=file) if name.lower().endswith(".gz") else file
        binary = io.BufferedReader(source)
        encoding = json.detect_encoding(binary.peek(4)[:4])
        with io.TextIOWrapper(binary, encoding, "surrogateescape") as text:
            for place, value in _values(text, name):
                if not isinstance(value, list):
                    yield place, value
                    continue
                for number, item in enumerate(value, 1):
                    yield f"{place}, item {number}", item
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise GoldtraceError(f"{name} cannot be read: {error}.") from error


def _values(file: io.TextIOWrapper, name: str) -> Located:
    number, is_first = 0, True
    while text := file.readline(MAX_JSON_CHARS + 1):
        number += 1
        if is_first and text.rstrip().endswith(("{", "[", ",")):
            text += file.read(MAX_JSON_CHARS + 1 - len(text))
        is_first = is_first and text.isspace()
        yield from _parse(text, name, number)


def _parse(text: str, name: str, first_line: int) -> Located:
    if len(text) > MAX_JSON_CHARS:
        raise TooLargeError(
            f"{name}, line {first_line}: one JSON text may have {MAX_JSON_CHARS // 2**20} Mi "
            "characters. Write the file as JSON Lines, which may be of any length."
        )
    if not text.isascii() and (found := _UNDECODED_BYTE.search(text)):
        line = first_line + text.count("\n", 0, found.start())
        raise GoldtraceError(
            f"{name}, line {line}: not UTF-8 text. Export it as uncompressed JSON, in UTF-8."
        )
    text = text.rstrip()
    line, start, end = first_line, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise GoldtraceError(
                f"{name}, line {first_line + error.lineno - 1}: not JSON ({error.msg}: column "
                f"{error.colno}). Mend or remove that line."
            ) from error
        except (RecursionError, ValueError) as error:
            raise GoldtraceError(
                f"{name}, line {line}: a value is nested too deeply, or a number is too long."
            ) from error
        yield f"{name}, line {line}", value
