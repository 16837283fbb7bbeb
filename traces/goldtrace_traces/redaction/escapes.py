"""Text with its JSON escapes undone, level by level, and the way back to the original."""

import re
from bisect import bisect_left
from collections.abc import Iterable

MAX_LEVELS = 6

# The start and end of a stretch of text, and what replaces it.
Edit = tuple[int, int, str]

_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt])')
_LETTERS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


class Unescaped:
    """Works without parsing, so JSON that is cut short or quoted in prose is seen through too.

    An edit replaces whole escapes, and stand-ins need none, so every level stays well formed.
    """

    def __init__(self, text: str) -> None:
        self.levels = [text]
        while len(self.levels) <= MAX_LEVELS and _ESCAPE.search(text):
            text = _ESCAPE.sub(_character, text)
            self.levels.append(text)

    @property
    def original(self) -> str:
        return self.levels[0]

    @property
    def plain(self) -> str:
        return self.levels[-1]

    def edited(self, edits: Iterable[Edit], level: int = -1) -> "Unescaped":
        """Apply edits that were found at `level`, and that come in order."""
        edits = list(edits)
        if not edits:
            return self
        for outer in reversed(self.levels[:level]):
            edits = _before_unescaping(outer, edits)
        pieces, done = [], 0
        for start, end, replacement in edits:
            if start >= done:
                pieces += [self.original[done:start], replacement]
                done = end
        return Unescaped("".join(pieces) + self.original[done:])


def well_formed(text: str) -> str:
    """Of the same length, with "?" for each half of a surrogate pair, which RE2 cannot take."""
    return text.encode(errors="replace").decode()


def _character(escape: re.Match[str]) -> str:
    kind = escape[0][1]
    return chr(int(escape[0][2:], 16)) if kind == "u" else _LETTERS.get(kind, kind)


def _before_unescaping(outer: str, edits: list[Edit]) -> list[Edit]:
    positions, removed = [], [0]
    for escape in _ESCAPE.finditer(outer):
        positions.append(escape.start() - removed[-1])
        removed.append(removed[-1] + len(escape[0]) - 1)

    def moved(position: int) -> int:
        return position + removed[bisect_left(positions, position)]

    return [(moved(start), moved(end), replacement) for start, end, replacement in edits]
