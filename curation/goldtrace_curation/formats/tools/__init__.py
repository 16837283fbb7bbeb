"""Converters for other tools' files, one module each, listed in `recognition`.

A converter looks at the `Shape` of a file's first rows. If it recognises them, it gets every row,
and gives each the fields of a case. `Converter` is the contract.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from goldtrace_curation.formats.rows import Columns, Notes, Row, bare

# These keys say nothing about a case, and would make each new export look changed.
BOOKKEEPING = {
    *("projectid", "datasetid", "createdat", "updatedat", "modifiedat", "validfrom"),
    *("htmlsourcepath", "mediareferences"),
}


@dataclass(frozen=True)
class Shape:
    """What the first rows of a file show, and the columns that the user has mapped."""

    keys: set[str]  # in lower case
    is_table: bool
    columns: Columns

    @property
    def names(self) -> set[str]:
        """The keys without spaces, hyphens or underscores."""
        return set(map(bare, self.keys))

    @property
    def has_input(self) -> bool:
        return any(name.partition(".")[0].partition(":")[0] == "input" for name in self.names)


class Converter(Protocol):
    """The two functions of a converter's module."""

    def recognizes(self, shape: Shape) -> bool:
        """Say whether this tool wrote the file."""

    def convert(self, rows: Iterable[Row], shape: Shape, notes: Notes) -> Iterable[Row]:
        """Yield each row with a case's fields in `converted`, and its `value` left as it was.

        A key that is no field becomes metadata. Add a note for whatever is left out or changed,
        and raise `row.mistake(...)` for a row that cannot be read, which stops the whole file.
        """


def as_metadata(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, dict) else {} if value is None else {"value": value}
