"""Dataset files. Reading is all or nothing: one bad row is named, and no case is returned."""

from collections.abc import Callable, Iterable
from pathlib import Path

from goldtrace_curation.formats import jsonl
from goldtrace_curation.formats.cases import build_cases
from goldtrace_curation.formats.documents import open_document
from goldtrace_curation.formats.recognition import recognize
from goldtrace_curation.formats.rows import CaseFile, Columns, Notes
from goldtrace_schemas.case import Case


def _encode_csv(cases: Iterable[Case]) -> bytes:
    from goldtrace_curation.formats import table

    return table.encode_cases(cases)


WRITERS: dict[str, Callable[[Iterable[Case]], bytes]] = {
    "jsonl": jsonl.encode_cases,
    "csv": _encode_csv,
}


def read_cases(path: Path, columns: Columns | None = None) -> CaseFile:
    """`columns` says which of the file's keys or headers holds each field of a case.

    `evals.yaml#name` picks one entry of an OpenAI Evals registry file.
    """
    name, _, entry = path.name.rpartition("#")
    names_entry = name.lower().endswith((".yaml", ".yml"))
    columns, notes = columns or {}, Notes()
    document = open_document(path.with_name(name) if names_entry else path, columns, notes)
    rows = recognize(document, entry if names_entry else None, columns, notes)
    return CaseFile(build_cases(rows, columns, notes), notes.sentences())


def write_cases(cases: Iterable[Case], file_format: str = "jsonl") -> bytes:
    return WRITERS[file_format](cases)
