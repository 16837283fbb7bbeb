"""What a table's cells mean, read and written.

A cell is text unless it holds a JSON object or array, or its header ends in `:json`.
"""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from goldtrace_curation.formats.jsonl import encode_json, parse_json
from goldtrace_curation.formats.mapping import target_of
from goldtrace_curation.formats.rows import Columns, Notes, Row, bare
from goldtrace_curation.formats.turns import share_turns
from goldtrace_curation.hashing import case_fields
from goldtrace_schemas.case import Case

_TYPED_HEADER = re.compile(r"(.*?)\s*:(json|text)", re.IGNORECASE | re.DOTALL)
_ALWAYS_TEXT = [("id", None), ("expected_behavior", None)]
_MAY_BE_JSON = re.compile(r"\s*[{\[]")
_MEANT_AS_JSON = re.compile(r"""\s*(\[\s*)?\{\s*["'“].*[}\]]\s*""", re.DOTALL)
_JSON_SCALAR = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?|true|false", re.IGNORECASE)
# Apostrophes before a formula count too, so that adding one can always be undone.
_FORMULA = re.compile(r"'*([\t\n\r]|\s*[-+=@＝＋－＠])")
_UNFIT_FOR_A_CELL = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]")


def split_type(header: str) -> tuple[str, str | None]:
    found = _TYPED_HEADER.fullmatch(header)
    return (found[1], found[2].lower()) if found else (header, None)


def typed(rows: Iterable[Row], notes: Notes, columns: Columns) -> Iterator[Row]:
    """Give each cell its value, and leave out the empty ones."""
    kinds: dict[str, tuple[str, str | None]] = {}
    names: tuple[str, ...] = ()
    only_scalars: dict[str, bool] = {}
    for row in rows:
        if not kinds:
            kinds = {header: _column_type(header, columns) for header in row.headers}
            names = tuple(name for name, _ in kinds.values())
            if len(set(names)) < len(names):
                raise row.mistake("two columns differ only in :json or :text. Keep one.")
        values = {}
        for header, cell in row.value.items():
            name, kind = kinds[header]
            if cell.strip():
                values[name] = _value(cell, kind, name, row)
                if kind is None and only_scalars.get(name, True):
                    only_scalars[name] = bool(_JSON_SCALAR.fullmatch(cell))
        yield row._replace(value=values, headers=names)
    for name, is_scalar in only_scalars.items():
        if is_scalar and _field_of(name, columns)[0] in ("input", "expected"):
            notes.add(
                f"The column {name!r} was read as text, which never equals a number or true. "
                f"Name it {name}:json to read JSON values, or {name}:text to confirm"
            )


def _field_of(name: str, columns: Columns) -> tuple[str | None, str | None]:
    chosen = (field for field, source in columns.items() if bare(source) == bare(name))
    return target_of(next(chosen, name)) or (None, None)


def _column_type(header: str, columns: Columns) -> tuple[str, str | None]:
    name, kind = split_type(header)
    return name, kind or ("text" if _field_of(name, columns) in _ALWAYS_TEXT else None)


def _value(cell: str, kind: str | None, name: str, row: Row) -> Any:
    if cell.startswith("'") and _FORMULA.match(cell, 1):
        cell = cell[1:]
    if kind == "text" or (kind is None and not _MAY_BE_JSON.match(cell)):
        return cell
    if kind == "json" and cell.strip() in ("TRUE", "FALSE"):  # as a spreadsheet saves them
        cell = cell.lower()
    try:
        return parse_json(cell, f"{row.source}, {row.where}")
    except json.JSONDecodeError as error:
        if kind is None and not _MEANT_AS_JSON.fullmatch(cell):
            return cell
        raise row.mistake(
            f"the {name} cell is not valid JSON ({error.msg}, at character {error.pos + 1}). "
            f"Mend it, or name the column {name}:text to keep it as text."
        ) from error


def encode_cases(cases: Iterable[Case]) -> bytes:
    """No cell starts a formula, and the byte-order mark tells a spreadsheet that it is UTF-8."""
    rows = [case_fields(case) for case in share_turns(cases)]
    present = {"id", "input"}.union(*rows)
    if "conversation" in present:  # or it would be read as a column of the user's own
        present.add("earlier_turns")
    kinds = {
        field: _kind_that_keeps([row[field] for row in rows if field in row], field)
        for field in Case.model_fields
        if field in present
    }
    if all(kind is None for kind in kinds.values()) and {field: field for field in kinds} in rows:
        kinds["input"] = "text"  # or that case would pass for a repeated header
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_ALL)
    writer.writerow(f"{field}:{kind}" if kind else field for field, kind in kinds.items())
    for row in rows:
        writer.writerow(
            _cell(row[field], kind) if field in row else "" for field, kind in kinds.items()
        )
    return output.getvalue().encode("utf-8-sig")


def _kind_that_keeps(values: list[Any], field: str) -> str | None:
    texts = [value for value in values if not isinstance(value, dict | list)]
    if any(not isinstance(t, str) or not t.strip() or _UNFIT_FOR_A_CELL.search(t) for t in texts):
        return None if field == "critical" else "json"
    if (field, None) in _ALWAYS_TEXT or not texts:
        return None
    if any(map(_MAY_BE_JSON.match, texts)) or all(map(_JSON_SCALAR.fullmatch, texts)):
        return "text" if len(texts) == len(values) else "json"
    return None


def _cell(value: Any, kind: str | None) -> str:
    text = value if isinstance(value, str) and kind != "json" else encode_json(value).decode()
    return f"'{text}" if _FORMULA.match(text) else text
