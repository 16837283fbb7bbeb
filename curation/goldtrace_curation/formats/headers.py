"""Finding the header of a table, whether it comes from a text file or a workbook."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from goldtrace_curation.formats.cells import split_type
from goldtrace_curation.formats.mapping import target_of
from goldtrace_curation.formats.rows import Columns, bare
from goldtrace_schemas.errors import GoldtraceError

# A row that is not blank: the number of the line on which it starts, and its cells.
Record = tuple[int, list[str]]

_ROWS_SEARCHED = 20
_OTHER_TOOLS_INPUT = re.compile(r"inputs|(input_|__expected)[^,;\t|]*", re.IGNORECASE)
_OTHER_TOOLS_ANSWER = re.compile(r"outputs|output_.*|ideal|target", re.IGNORECASE)


def width(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def possible_headers(records: Iterable[Record], columns: Columns) -> Iterator[Record]:
    """Yield the early rows that name an input, and have nothing but titles above them.

    A cell of data can read like a column's name, as the label `input_error` does. So the rows above
    count as titles only if they are narrower, or if the row names a second known column.
    """
    chosen = {bare(part) for name in columns.values() for part in (name, name.partition(".")[0])}
    widest = previous = 0
    for above, (line, cells) in enumerate(islice(records, _ROWS_SEARCHED)):
        names = {split_type(cell.strip(' "'))[0] for cell in cells}
        inputs = {name for name in names if bare(name) in chosen or _names_input(name)}
        known = inputs | {n for n in names if target_of(n) or _OTHER_TOOLS_ANSWER.fullmatch(n)}
        # In one column, width tells nothing: a title is one line, or has a blank line after it.
        is_set_apart = widest == 1 and (above == 1 or line > previous + 1)
        is_exact = any(bare(name) in chosen or target_of(name) for name in inputs)
        if inputs and (width(cells) > widest or len(known) > 1 or (is_set_apart and is_exact)):
            yield line, cells
        widest, previous = max(widest, width(cells)), line


def _names_input(name: str) -> bool:
    return bool(_OTHER_TOOLS_INPUT.fullmatch(name)) or (target_of(name) or [None])[0] == "input"


def column_names(cells: Iterable[str], place: str) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for number, name in enumerate(map(str.strip, cells), start=1):
        if name in names:
            raise GoldtraceError(f"{place}: two columns are named {name!r}. Rename one.")
        names[name or f"column {number}"] = None
    return tuple(names)
