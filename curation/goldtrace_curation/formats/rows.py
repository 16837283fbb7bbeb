"""What every format shares: rows, notes and limits."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError, TooLargeError
from goldtrace_schemas.json_reader import decode
from goldtrace_schemas.wording import first_few

MAX_FILE_BYTES = 512 * 2**20

_LFS_POINTER = "version https://git-lfs."
_NOT_TEXT = {
    ".numbers": "a Numbers document. Export it to Excel",
    ".eval": "an Inspect log. Import the dataset that it ran, or save its samples as JSON Lines",
    **dict.fromkeys((".gz", ".zst", ".lz4", ".zip"), "compressed. Unpack it"),
    ".parquet": "a Parquet file. Save it as JSON Lines",
}

# A field of a case, or `input.NAME` for a part of one: the key or header that holds it in the file.
Columns = Mapping[str, str]


class Row(NamedTuple):
    source: str
    where: str  # such as "line 7"
    value: Any
    headers: tuple[str, ...] = ()  # if it comes from a table
    converted: dict[str, Any] | None = None  # its fields as a case, if it comes from another tool

    def mistake(self, problem: str) -> GoldtraceError:
        return GoldtraceError(f"{self.source}, {self.where}: {problem}")

    def require_object(self) -> Self:
        if not isinstance(self.value, dict):
            raise self.mistake('a case must be an object, such as {"input": "Hello"}.')
        return self


@dataclass(frozen=True)
class CaseFile:
    cases: list[Case]
    notes: list[str]  # what could not be carried over as it was


class Notes:
    """Each remark once, with the first few places to which it applies."""

    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = {}

    def add(self, remark: str, where: str | None = None) -> None:
        places = self._places.setdefault(remark, {})
        if where:
            places[where] = None

    def sentences(self) -> list[str]:
        return [
            f"{remark} [{first_few(list(places))}]." if places else f"{remark}."
            for remark, places in self._places.items()
        ]


@lru_cache(maxsize=4096)
def bare(name: str) -> str:
    """A key or header without the ways in which people vary it."""
    return re.sub(r"[\s_-]", "", name).casefold()


def read_text(path: Path) -> str:
    if advice := _NOT_TEXT.get(path.suffix.lower()):
        raise GoldtraceError(f"{path} is {advice}, and use that file.")
    try:
        check_size(path.stat().st_size, str(path))
        text = decode(path.read_bytes(), str(path))
    except OSError as error:
        raise GoldtraceError(f"Cannot read the dataset file {path}: {error.strerror}.") from error
    if text.startswith(_LFS_POINTER):
        raise GoldtraceError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    return text


def check_size(size: int, source: str) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLargeError(
            f"{source} is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB. Split it."
        )
