"""Dataset files, in and out.

`documents` splits a file into rows by its name's ending. `recognition` passes the rows of another
tool's file through that tool's converter, and `cases` maps each row's keys or columns to a case.
Reading is all or nothing: one bad row is named, and no case is returned.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

from goldtrace_curation.formats import jsonl
from goldtrace_curation.formats.cases import build_cases
from goldtrace_curation.formats.documents import WORKBOOKS, YAML, open_document
from goldtrace_curation.formats.recognition import recognize
from goldtrace_curation.formats.rows import CaseFile, Columns, Notes
from goldtrace_schemas.case import Case


def _encode_csv(cases: Iterable[Case]) -> bytes:
    from goldtrace_curation.formats import cells

    return cells.encode_cases(cases)


WRITERS: dict[str, Callable[[Iterable[Case]], bytes]] = {
    "jsonl": jsonl.encode_cases,
    "csv": _encode_csv,
}


def read_cases(path: Path, columns: Columns | None = None) -> CaseFile:
    """`columns` says which of the file's keys or headers holds each field of a case.

    `evals.yaml#name` picks one entry of an OpenAI Evals registry file, and `cases.xlsx#name` one
    sheet of a workbook.
    """
    name, _, part = path.name.rpartition("#")
    has_part = name.lower().endswith((*YAML, *WORKBOOKS))
    columns, notes = columns or {}, Notes()
    path, chosen = (path.with_name(name), part) if has_part else (path, None)
    document = open_document(path, chosen, columns, notes)
    rows = recognize(document, None if path.suffix.lower() in WORKBOOKS else chosen, columns, notes)
    return CaseFile(build_cases(rows, columns, notes), notes.sentences())


def write_cases(cases: Iterable[Case], file_format: str = "jsonl") -> bytes:
    return WRITERS[file_format](cases)
