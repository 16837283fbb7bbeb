"""CSV and TSV. A cell is text unless it holds a JSON object or array, or its header says :json."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from goldtrace_curation.formats.jsonl import encode_json, parse_json
from goldtrace_curation.formats.mapping import target_of
from goldtrace_curation.formats.rows import MAX_FILE_BYTES, Columns, Notes, Row, bare
from goldtrace_curation.hashing import case_fields
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.turns import share_turns

_SEPARATORS = ",;\t|"
_ROWS_SEARCHED_FOR_HEADER = 20
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_TYPED_HEADER = re.compile(r"(.*?)\s*:(json|text)", re.IGNORECASE | re.DOTALL)
_OTHER_TOOLS_HEADER = re.compile(r"inputs$|input_|__expected", re.IGNORECASE)
_ALWAYS_TEXT = [("id", None), ("expected_behavior", None)]
_MAY_BE_JSON = re.compile(r"\s*[{\[]")
_MEANT_AS_JSON = re.compile(r"""\s*(\[\s*)?\{\s*["'“].*[}\]]\s*""", re.DOTALL)
_JSON_SCALAR = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?|true|false", re.IGNORECASE)
# Apostrophes before a formula count too, so that adding one can always be undone.
_FORMULA = re.compile(r"'*([\t\n\r]|\s*[-+=@＝＋－＠])")
_UNFIT_FOR_A_CELL = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]")


class _Layout(NamedTuple):
    separator: str
    line: int  # of the header
    cells: list[str]


def parse_rows(text: str, source: str, columns: Columns, notes: Notes) -> Iterator[Row]:
    """Rows of cells exactly as written. `typed` gives them their values."""
    csv.field_size_limit(MAX_FILE_BYTES)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not (layout := _find_layout(text, source, columns)):
        return
    headers = _headers(layout, source)
    for line, cells in _records(text, source, layout.separator, _is_padded(layout.cells)):
        if line < layout.line and not _DECLARED_SEPARATOR.match(
            f"{layout.separator.join(cells)}\n"
        ):
            notes.add("Skipped as a title above the header", f"line {line}")
        if line <= layout.line or cells == layout.cells:
            continue
        row = Row(source, f"line {line}", dict(zip(headers, cells, strict=False)), headers)
        if any(cell.strip() for cell in cells[len(headers) :]):
            raise row.mistake(
                f"{len(cells)} cells, but the header on line {layout.line} has {len(headers)}. "
                f"Put a cell that holds {layout.separator!r} in double quotes."
            )
        if len(cells) == 1 < sum(map(bool, layout.cells)):
            raise row.mistake(
                f"one cell, but the header on line {layout.line} has {len(headers)}. Remove a "
                f"comment or total; otherwise separate the cells with {layout.separator!r}."
            )
        yield row


def _records(
    text: str, source: str, separator: str, padded: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it starts."""
    lines = (found[0] for found in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=bool(source))
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise GoldtraceError(
            f"{source}, line {line}: a quote is not closed where the cell ends ({error}). "
            'Put the whole cell in double quotes, and double those inside it: "Say ""hi""".'
        ) from error


def _is_padded(header: Sequence[str]) -> bool:
    return len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])


def _find_layout(text: str, source: str, columns: Columns) -> _Layout | None:
    """The header is the first row to name an input. Failing that, it is the widest early one."""
    declared = _DECLARED_SEPARATOR.match(text)
    usual = "\t" if source.lower().endswith(".tsv") else ","
    wanted = {bare(part) for name in columns.values() for part in (name, name.partition(".")[0])}
    layouts = [
        _Layout(separator, line, cells)
        for separator in (declared[1] if declared else dict.fromkeys(usual + _SEPARATORS))
        for line, cells in islice(_records(text, "", separator), _ROWS_SEARCHED_FOR_HEADER)
        if not (declared and line == 1)
    ]

    def names_input(cell: str) -> bool:
        name = _split_type(cell.strip(' "'))[0]
        if wanted and bare(name) in wanted:
            return True
        is_tools = _OTHER_TOOLS_HEADER.match(name) and not set(name) & set(_SEPARATORS)
        return bool(is_tools) or (target_of(name) or [None])[0] == "input"

    def width(layout: _Layout) -> int:
        return sum(bool(cell.strip()) for cell in layout.cells)

    if named := [layout for layout in layouts if any(map(names_input, layout.cells))]:
        return min(named, key=lambda layout: (width(layout) == 1, layout.line, -len(layout.cells)))
    return min(layouts, key=lambda layout: (layout.line, -width(layout)), default=None)


def _headers(layout: _Layout, source: str) -> tuple[str, ...]:
    names = [cell.strip() for cell in layout.cells]
    if _is_padded(layout.cells):
        names = [name.strip('"') for name in names]
    headers: dict[str, None] = {}
    for number, name in enumerate(names, start=1):
        if name in headers:
            raise GoldtraceError(
                f"{source}, line {layout.line}: two columns are named {name!r}. Rename one."
            )
        headers[name or f"column {number}"] = None
    return tuple(headers)


def _split_type(header: str) -> tuple[str, str | None]:
    found = _TYPED_HEADER.fullmatch(header)
    return (found[1], found[2].lower()) if found else (header, None)


def typed(rows: Iterable[Row], notes: Notes, columns: Columns) -> Iterator[Row]:
    """Empty cells are left out."""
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
    name, kind = _split_type(header)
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
