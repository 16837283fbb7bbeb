"""A file of any kind as rows, or as the one object that it holds."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from goldtrace_curation.formats import jsonl
from goldtrace_curation.formats.rows import (
    Columns,
    Notes,
    Row,
    read_text,
)
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.json_reader import check_nesting

TABLES = (".csv", ".tsv")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
YAML = (".yaml", ".yml")
JSON_LINES = (".jsonl", ".ndjson")

_STARTS_AS_JSON = re.compile(r"\s*(?:[{\[]|\Z)")


@dataclass(frozen=True)
class ParsedFile:
    path: Path
    rows: Iterable[Row] = ()
    whole: dict[str, Any] | None = None  # for a file that is one object
    lines: dict[int, int] = field(default_factory=dict)

    def rows_of(self, items: list[Any], name: str = "") -> Iterator[Row]:
        for number, item in enumerate(items, start=1):
            line = self.lines.get(id(item))
            where = f"line {line}" if line else f"item {number}{name and f' of {name}'}"
            yield Row(str(self.path), where, item)


def open_document(path: Path, sheet: str | None, columns: Columns, notes: Notes) -> ParsedFile:
    """Read a workbook, a table or YAML if the name says so, and anything else as JSON."""
    source, suffix = str(path), path.suffix.lower()
    if suffix in WORKBOOKS:
        from goldtrace_curation.formats import workbook

        return ParsedFile(path, workbook.parse_rows(path, sheet, columns, notes))
    text = read_text(path)
    if text.startswith("```"):
        raise GoldtraceError(f"{path}, line 1: a Markdown code fence. Remove the lines of ```.")
    if suffix in TABLES:
        from goldtrace_curation.formats import table

        return ParsedFile(path, table.parse_rows(text, source, columns, notes))
    if suffix in YAML:
        return _yaml_document(text, path)
    if suffix not in (*JSON_LINES, ".json") and not _STARTS_AS_JSON.match(text):
        raise GoldtraceError(
            f"{path} is not JSON. Other files need a name that ends .csv, .tsv, .xlsx or .yaml."
        )
    return _json_document(text, path)


def _json_document(text: str, path: Path) -> ParsedFile:
    records = jsonl.parse_records(text, str(path))
    first = list(islice(records, 2))
    is_one_line = path.suffix.lower() in JSON_LINES and "\n" not in text.strip()
    if len(first) == 1 and not first[0].in_array and not is_one_line:
        return _document(first[0].value, path, {})
    return ParsedFile(
        path, (Row(str(path), each.where, each.value) for each in chain(first, records))
    )


def _yaml_document(text: str, path: Path) -> ParsedFile:
    from goldtrace_schemas.yaml_reader import read_yaml

    value, lines = read_yaml(text, str(path))
    check_nesting(value, str(path))
    return _document(value, path, lines)


def _document(value: Any, path: Path, lines: dict[int, int]) -> ParsedFile:
    if isinstance(value, dict):
        return ParsedFile(path, whole=value, lines=lines)
    if value is not None and not isinstance(value, list):
        raise GoldtraceError(f"{path} must hold a list of cases, each with an input.")
    return ParsedFile(path, ParsedFile(path, lines=lines).rows_of(value or []), lines=lines)
