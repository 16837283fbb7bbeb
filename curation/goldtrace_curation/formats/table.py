"""Splitting CSV and TSV into rows."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from goldtrace_curation.formats.headers import Record, column_names, possible_headers, width
from goldtrace_curation.formats.rows import MAX_FILE_BYTES, Columns, Notes, Row
from goldtrace_schemas.errors import GoldtraceError

_SEPARATORS = ",;\t|"
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)


class _Layout(NamedTuple):
    separator: str
    line: int  # of the header
    cells: list[str]


def parse_rows(text: str, source: str, columns: Columns, notes: Notes) -> Iterator[Row]:
    """Yield rows of cells exactly as written. `cells.typed` gives them their values."""
    csv.field_size_limit(MAX_FILE_BYTES)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not (layout := _find_layout(text, source, columns)):
        return
    is_padded = _is_padded(layout.cells)
    names = (cell.strip().strip('"') if is_padded else cell for cell in layout.cells)
    headers = column_names(names, f"{source}, line {layout.line}")
    for line, cells in _records(text, source, layout.separator, is_padded):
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


def _records(text: str, source: str, separator: str, padded: bool = False) -> Iterator[Record]:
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
    """Try each separator for a header that names an input. Failing that, take the first row."""
    declared = _DECLARED_SEPARATOR.match(text)
    usual = "\t" if source.lower().endswith(".tsv") else ","
    separators = declared[1] if declared else dict.fromkeys(usual + _SEPARATORS)

    def records(separator: str) -> Iterator[Record]:
        return islice(_records(text, "", separator), 1 if declared else 0, None)

    if named := [
        _Layout(separator, *header)
        for separator in separators
        for header in possible_headers(records(separator), columns)
    ]:
        return min(named, key=lambda each: (width(each.cells) == 1, each.line, -len(each.cells)))
    first = (_Layout(each, *record) for each in separators for record in islice(records(each), 1))
    return min(first, key=lambda each: (each.line, -width(each.cells)), default=None)
