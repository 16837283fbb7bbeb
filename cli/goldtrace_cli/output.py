"""How commands print: results on stdout, progress on stderr, users' text as plain text."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import IO, TYPE_CHECKING, Any

import click
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from goldtrace_schemas.errors import GoldtraceError

if TYPE_CHECKING:
    from pydantic import BaseModel

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_PIPED_WIDTH = 160

_SHORT_ID = 12


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = _PIPED_WIDTH
    return made


def plain(value: object, style: str = "") -> Text:
    """Text that cannot carry markup or move the terminal's cursor."""
    return Text(_CONTROL_CHARACTERS.sub("\ufffd", str(value)), style=style)


def short_id(trace_id: str | None) -> str:
    return (trace_id or "")[:_SHORT_ID]


def local_time(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}"


def print_json(value: Any, file: IO[bytes] | None = None) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False, default=_as_json)
    # Half a surrogate pair has no UTF-8 form; its backslash form is valid JSON.
    click.echo(text.encode(errors="backslashreplace"), file)


def _as_json(model: "BaseModel") -> Any:
    return model.model_dump(mode="json")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    print_block(table)


def print_block(block: RenderableType) -> None:
    """Without the spaces that pad each line to the widest."""
    out = console()
    with out.capture() as captured:
        out.print(block)
    out.file.writelines(f"{line.rstrip(' ')}\n" for line in captured.get().split("\n")[:-1])
    out.file.flush()


def say(text: str, style: str = "") -> None:
    console().print(plain(text, style), soft_wrap=True)


def print_lines(lines: Iterable[str]) -> None:
    out = console()
    for line in lines:
        out.print(plain(line), soft_wrap=True)


def note(message: str) -> None:
    console(stderr=True).print(plain(message), soft_wrap=True)


@contextmanager
def server_extra() -> Iterator[None]:
    """Wraps imports of the collector, which a plain install cannot load."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise GoldtraceError(
            f"This command needs the server extra ({error.name} is missing). "
            "Install it with: pip install '.[server]' in a Goldtrace checkout."
        ) from error
