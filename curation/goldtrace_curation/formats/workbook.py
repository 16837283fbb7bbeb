"""Excel and OpenDocument workbooks. A sheet gives the same cases as it would saved as CSV."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from goldtrace_curation.formats.headers import Record, column_names, possible_headers, width
from goldtrace_curation.formats.rows import Columns, Notes, Row, check_size
from goldtrace_schemas.errors import GoldtraceError, TooLargeError

_READER = Path(__file__).with_name("workbook_reader.py")
_MEMORY_BYTES = 2 * 2**30


def parse_rows(path: Path, chosen: str | None, columns: Columns, notes: Notes) -> Iterator[Row]:
    sheets = _read_sheets(path, chosen)
    headers = {
        name: found
        for name, records in sheets.items()
        if (found := next(possible_headers(records, columns), None))
    }
    if len(headers) > 1:
        raise GoldtraceError(
            f"{path} has cases on several sheets: {', '.join(headers)}. "
            f"Name one, as in {path.name}#{next(iter(headers))}."
        )
    if not sheets:
        return
    sheet = next(iter(headers or sheets))
    if others := [name for name in sheets if name != sheet]:
        notes.add(f"Only the sheet {sheet} was read, and not: {', '.join(others)}")
    source = f"{path}, sheet {sheet}"
    header_row, header = headers.get(sheet, sheets[sheet][0])
    names = column_names(header, f"{source}, row {header_row}")
    for number, cells in sheets[sheet]:
        if number < header_row:
            notes.add("Skipped as a title above the header", f"row {number}")
        elif cells != header and width(cells):
            yield Row(source, f"row {number}", dict(zip(names, cells, strict=True)), names)


def _read_sheets(path: Path, chosen: str | None) -> dict[str, list[Record]]:
    """Read in another process, since a tiny file can ask for more memory than the machine has."""
    try:
        check_size(path.stat().st_size, str(path))
    except OSError as error:
        raise GoldtraceError(f"Cannot read the dataset file {path}: {error.strerror}.") from error
    request = json.dumps({"path": str(path), "sheet": chosen, "memory": _MEMORY_BYTES})
    done = subprocess.run(
        [sys.executable, "-P", _READER], input=request, capture_output=True, text=True
    )
    if done.returncode:
        raise TooLargeError(
            f"{path} is damaged, or needs over {_MEMORY_BYTES // 2**30} GiB of memory to read. "
            "Delete stray cells far from the table, or save the sheet as CSV UTF-8."
        )
    reply = json.loads(done.stdout)
    if "problem" in reply:
        raise GoldtraceError(f"{path} {reply['problem']}")
    return {name: [(n, cells) for n, cells in rows] for name, rows in reply["sheets"].items()}
