"""The program that `workbook` runs: it prints a workbook's cells as JSON, under a memory limit."""

import json
import resource
import sys
from contextlib import suppress
from datetime import date, time, timedelta
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

Cell = int | float | str | bool | time | date | timedelta


def read(path: str, chosen: str | None) -> dict[str, Any]:
    """Read the chosen sheet, or else every visible one."""
    book = CalamineWorkbook.from_path(path)
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if chosen is None:
        names = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    elif not (names := [each.name for each in sheets if each.name.lower() == chosen.lower()]):
        return {"problem": f"has no sheet {chosen!r}. It has: {', '.join(book.sheet_names)}."}
    found = {name: _records(book.get_sheet_by_name(name)) for name in names}
    return {"sheets": {name: records for name, records in found.items() if records}}


def _records(sheet: CalamineSheet) -> list[tuple[int, list[str]]]:
    if sheet.start is None:
        return []
    top, left = sheet.start
    rows = [list(map(_text, row)) for row in sheet.to_python()]
    filled = [any(map(str.strip, row)) for row in rows]
    # A cell that is merged down several rows holds for each of them.
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if 0 <= first - top < len(rows) and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return [(top + index + 1, row) for index, row in enumerate(rows) if filled[index]]


def _text(cell: Cell) -> str:
    """Spell a value as a spreadsheet shows it by default, with dates in ISO 8601."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    return str(cell).replace("\r\n", "\n")


def main() -> None:
    request = json.load(sys.stdin)
    with suppress(ValueError):  # The limit is lower already, or the system has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (request["memory"],) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        reply = read(request["path"], request["sheet"])
    except (CalamineError, OSError) as error:
        reply = {
            "problem": f"cannot be read as a workbook ({error}). Remove any password, and "
            "stray cells far from the table. Then save it again as .xlsx or as CSV UTF-8."
        }
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main()
