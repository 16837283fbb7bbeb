"""How a stored dataset is named: `leads` for its newest version, `leads@3` for a fixed one."""

import re
from dataclasses import dataclass

from goldtrace_schemas.errors import GoldtraceError

# No dot or slash, so that a name is never mistaken for a file.
_NAME = r"\w[\w-]{0,63}"
REFERENCE = re.compile(rf"({_NAME})(?:@v?([0-9]{{1,9}}))?")


@dataclass(frozen=True)
class Reference:
    name: str
    version: int | None = None

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name}@{self.version}"


def parse_reference(text: str) -> Reference:
    match = REFERENCE.fullmatch(text)
    if match is None:
        raise GoldtraceError(
            f"{text!r} does not name a dataset. Write NAME or NAME@VERSION, such as leads@3; "
            "a name has up to 64 letters, digits, dashes and underscores."
        )
    return Reference(match[1], int(match[2]) if match[2] else None)


def parse_name(text: str) -> str:
    """For a command that adds a version."""
    reference = parse_reference(text)
    if reference.version is not None:
        raise GoldtraceError(
            f"{text} can never change. Leave out the version: {reference.name} gets a new one."
        )
    return reference.name
