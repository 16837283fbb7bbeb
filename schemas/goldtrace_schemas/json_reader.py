"""The JSON in users' files, with the line of each value and of each mistake."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from goldtrace_schemas.errors import GoldtraceError, TooLargeError

MAX_NESTING = 100

# Files that were joined end to end bring their byte-order marks along.
_NOT_SPACE = re.compile(r"[^\s\ufeff]|\Z")


class Record(NamedTuple):
    where: str  # such as "line 7"
    value: Any
    in_array: bool = False


def decode(content: bytes, source: str, first_line: int = 1) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = first_line + error.object.count(b"\n", 0, error.start)
        raise GoldtraceError(
            f"{source}, line {line}: not UTF-8 text. Save the file as UTF-8; "
            'in a spreadsheet, choose "CSV UTF-8".'
        ) from error


def is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        if not level:
            return False
        level = [
            item
            for holder in level
            for item in (holder.values() if isinstance(holder, dict) else holder)
            if isinstance(item, (dict, list))
        ]
    return bool(level)


def check_nesting(value: Any, where: str) -> None:
    if is_too_deep(value):
        raise _too_deep(where)


def _too_deep(where: str) -> TooLargeError:
    return TooLargeError(f"{where}: nested deeper than the limit of {MAX_NESTING} levels.")


class UnfitValueError(ValueError):
    """For a decoder's hooks to refuse a value with. The message says how to mend it."""


def refusal(error: ValueError | RecursionError, where: str) -> GoldtraceError:
    """Explains all that a decoder raises but a JSONDecodeError, which knows its own place."""
    if isinstance(error, RecursionError):
        return _too_deep(where)
    if isinstance(error, UnfitValueError):
        return GoldtraceError(f"{where}: {error}")
    return GoldtraceError(f"{where}: a number has too many digits. Put it in quotes.")


def read_records(
    text: str, source: str, decoder: json.JSONDecoder, first_line: int = 1
) -> Iterator[Record]:
    """JSON Lines, indented values one after another, or the items of an array."""
    return _Reader(text.rstrip(), source, decoder, first_line).records()


class _Reader:
    def __init__(self, text: str, source: str, decoder: json.JSONDecoder, line: int) -> None:
        self._text, self._source, self._decoder = text, source, decoder
        self._position = 0
        self._line = line  # of the position

    def records(self) -> Iterator[Record]:
        while next_character := self._peek():
            if next_character == "[":
                yield from self._items()
            else:
                where = f"line {self._line}"
                yield Record(where, self._value(where))

    def _items(self) -> Iterator[Record]:
        self._position += 1
        number = 0
        while self._peek() != "]":
            if number:
                if self._peek() != ",":
                    raise self._not_json("Expecting ',' or ']'", self._position)
                self._position += 1
                self._peek()
            number += 1
            where = f"line {self._line} (item {number})"
            yield Record(where, self._value(where), in_array=True)
        self._position += 1

    def _peek(self) -> str:
        found = _NOT_SPACE.search(self._text, self._position)
        assert found
        self._move(found.start())
        return found[0]

    def _move(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _value(self, where: str) -> Any:
        text, start = self._text, self._position
        try:
            value, end = self._decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise self._not_json(error.msg, error.pos) from error
        except (ValueError, RecursionError) as error:
            raise refusal(error, f"{self._source}, {where}") from error
        if text.count("{", start, end) + text.count("[", start, end) > MAX_NESTING:
            check_nesting(value, f"{self._source}, {where}")
        self._move(end)
        return value

    def _not_json(self, problem: str, position: int) -> GoldtraceError:
        line = self._line + self._text.count("\n", self._position, position)
        column = position - self._text.rfind("\n", 0, position)
        begun = f", in the value that starts on line {self._line}" if line != self._line else ""
        return GoldtraceError(
            f"{self._source}, line {line}, column {column}: not valid JSON ({problem}{begun}). "
            "JSON has double quotes, no comments and no comma after a last item; several objects "
            "go in an array, or one on each line."
        )
