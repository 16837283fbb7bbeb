"""A file of any kind as rows, or as the one object that it holds."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from goldtrace_curation.formats import jsonl
from goldtrace_curation.formats.rows import (
    Columns,
    Notes,
    Row,
    check_nesting,
    read_text,
    too_deep,
)
from goldtrace_schemas.errors import GoldtraceError

TABLES = (".csv", ".tsv")
YAML = (".yaml", ".yml")
JSON_LINES = (".jsonl", ".ndjson")

_SPACE = re.compile(r"\s*")
_AFTER_ITEM = re.compile(r"\s*([,\]])\s*")
_OBJECT_ON_ONE_LINE = re.compile(r"\s*\{.*\}[ \t,]*[\r\n]\s*\{")
_OPENS_ALONE = re.compile(r"\s*\{[ \t]*[\r\n]")


@dataclass(frozen=True)
class Document:
    path: Path
    rows: Iterable[Row] = ()
    whole: dict[str, Any] | None = None  # for a file that is one object
    lines: dict[int, int] = field(default_factory=dict)

    def rows_of(self, items: list[Any], name: str = "") -> Iterator[Row]:
        for number, item in enumerate(items, start=1):
            line = self.lines.get(id(item))
            where = f"line {line}" if line else f"item {number}{name and f' of {name}'}"
            yield Row(str(self.path), where, item)


def open_document(path: Path, columns: Columns, notes: Notes) -> Document:
    """The name tells a table or YAML. The kinds of JSON are told apart by how they start."""
    text, source, suffix = read_text(path), str(path), path.suffix.lower()
    if text.startswith("```"):
        raise GoldtraceError(f"{path}, line 1: a Markdown code fence. Remove the lines of ```.")
    if suffix in TABLES:
        from goldtrace_curation.formats import table

        return Document(path, table.parse_rows(text, source, columns, notes))
    if suffix in YAML:
        return _yaml_document(text, path)
    if text[_skip_space(text, 0) :][:1] == "[":
        return Document(path, _array_rows(text, source))
    is_lines = not _OPENS_ALONE.match(text) if suffix in JSON_LINES else False
    if is_lines or _OBJECT_ON_ONE_LINE.match(text) or not text.strip():
        return Document(path, jsonl.parse_rows(text, source))
    try:
        return _document(jsonl.parse_json(text, source), path, {})
    except json.JSONDecodeError as error:
        raise _not_json(error, source) from error


def _yaml_document(text: str, path: Path) -> Document:
    from goldtrace_schemas.yaml_reader import read_yaml

    value, lines = read_yaml(text, str(path))
    check_nesting(value, str(path))
    return _document(value, path, lines)


def _document(value: Any, path: Path, lines: dict[int, int]) -> Document:
    if isinstance(value, dict):
        return Document(path, whole=value, lines=lines)
    if value is not None and not isinstance(value, list):
        raise GoldtraceError(f"{path} must hold a list of cases, each with an input.")
    return Document(path, Document(path, lines=lines).rows_of(value or []), lines=lines)


def _array_rows(text: str, source: str) -> Iterator[Row]:
    """Decodes an item at a time, to know the line of each."""
    decoder = json.JSONDecoder()
    position = _skip_space(text, _skip_space(text, 0) + 1)
    line, counted, number = 1, 0, 0
    is_closed = text.startswith("]", position)
    position += is_closed
    try:
        while not is_closed:
            line, counted, number = line + text.count("\n", counted, position), position, number + 1
            where = f"line {line} (item {number})"
            value, end = decoder.raw_decode(text, position)
            check_nesting(value, f"{source}, {where}")
            yield Row(source, where, value)
            if not (after := _AFTER_ITEM.match(text, end)):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, _skip_space(text, end))
            position, is_closed = after.end(), after[1] == "]"
        if (position := _skip_space(text, position)) < len(text):
            raise json.JSONDecodeError("Extra data", text, position)
    except json.JSONDecodeError as error:
        raise _not_json(error, source) from error
    except ValueError as error:
        raise jsonl.too_many_digits(f"{source}, line {line}") from error
    except RecursionError as error:
        raise too_deep(f"{source}, line {line}") from error


def _skip_space(text: str, position: int) -> int:
    return found.end() if (found := _SPACE.match(text, position)) else position


def _not_json(error: json.JSONDecodeError, source: str) -> GoldtraceError:
    return GoldtraceError(
        f"{source}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
        "JSON has double quotes, no comments and no comma after a last item; several cases go "
        "in an array, or one on each line. Other files need a name that ends .csv, .tsv or .yaml."
    )
