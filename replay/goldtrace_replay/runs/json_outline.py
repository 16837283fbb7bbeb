"""Reading a JSON object whose lists are too long to hold in memory."""

import json
import re
from array import array
from collections.abc import Container, Iterator
from typing import Any, BinaryIO

CHUNK_BYTES = 2**20

_SPACE = re.compile(r"[ \t\n\r]*")
_NUMBER_GOES_ON = re.compile(r"[0-9.eE+-]*\Z")
_decode = json.JSONDecoder().raw_decode


class ListOnDisk:
    """Knows where each item lies in the file, and reads it when it is asked for."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._starts = array("q")
        self.sizes = array("q")

    def __len__(self) -> int:
        return len(self.sizes)

    def note(self, start: int, size: int) -> None:
        self._starts.append(start)
        self.sizes.append(size)

    def item(self, at: int) -> Any:
        self._file.seek(self._starts[at])
        return json.loads(self._file.read(self.sizes[at]))


def outline(file: BinaryIO, long: Container[str]) -> tuple[dict[str, Any], dict[str, ListOnDisk]]:
    """Return the object's fields, and apart from them its lists whose keys are in `long`.

    Raises `ValueError` unless the file is one JSON object.
    """
    scanner, fields, lists = _Scanner(file), {}, {}
    for _ in scanner.members("{", "}"):
        if scanner.peek() != '"':
            raise scanner.expected("a key")
        key = json.loads(scanner.value())
        scanner.take(":")
        if key in long and scanner.peek() == "[":
            lists[key] = ListOnDisk(file)
            for _ in scanner.members("[", "]"):
                size = len(scanner.value())
                lists[key].note(scanner.offset - size, size)
        else:
            fields[key] = json.loads(scanner.value())
    if scanner.peek():
        raise scanner.expected("the end")
    return fields, lists


class _Scanner:
    """Reads bytes as Latin-1, which keeps JSON's structure and makes each character one byte."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._text = ""
        self._at = 0
        self._dropped = 0

    @property
    def offset(self) -> int:
        return self._dropped + self._at

    def peek(self) -> str:
        """Pass over white space, and return the next character, or nothing at the end."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._at = space.end()
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> None:
        if self.peek() != mark:
            raise self.expected(f"`{mark}`")
        self._at += 1

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stop before each member of a list or an object, which the caller must read."""
        self.take(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self.take(closing)

    def value(self) -> bytes:
        self.peek()
        while True:
            try:
                end = _decode(self._text, self._at)[1]
            except json.JSONDecodeError as error:
                if self._read_on():
                    continue
                raise self.expected("a whole value") from error
            # The end of a chunk may have cut a number short, which still reads as a number.
            if not (_NUMBER_GOES_ON.match(self._text, end) and self._read_on()):
                start, self._at = self._at, end
                return self._text[start:end].encode("latin-1")

    def expected(self, what: str) -> ValueError:
        return ValueError(f"expected {what} at byte {self.offset}")

    def _read_on(self) -> bool:
        # Doubling what is held keeps the repeated tries at one long value cheap.
        if more := self._file.read(max(CHUNK_BYTES, len(self._text) - self._at)):
            self._text = self._text[self._at :] + more.decode("latin-1")
            self._dropped, self._at = self.offset, 0
        return bool(more)
