"""Dataset files. Reading is all or nothing: one bad row is named, and no case is returned."""

from collections.abc import Callable, Iterable
from pathlib import Path

from goldtrace_curation.formats import jsonl
from goldtrace_curation.formats.rows import CaseFile, Columns, build_cases, read_limited
from goldtrace_schemas.case import Case

WRITERS: dict[str, Callable[[Iterable[Case]], bytes]] = {"jsonl": jsonl.encode_cases}


def read_cases(path: Path, columns: Columns | None = None) -> CaseFile:
    """`columns` says which of the file's keys or headers holds each field of a case."""
    return build_cases(jsonl.parse_rows(read_limited(path), str(path)), str(path), columns)


def write_cases(cases: Iterable[Case], file_format: str = "jsonl") -> bytes:
    return WRITERS[file_format](cases)
