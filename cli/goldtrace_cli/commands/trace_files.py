"""`goldtrace traces import` and `goldtrace traces export`"""

import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import click

from goldtrace._api import Api, connect
from goldtrace_cli.output import json_option, note, print_json
from goldtrace_cli.trace_filters import filter_options, filters_given
from goldtrace_schemas.errors import GoldtraceError

_PAGE = 100
_SETTLE_SECONDS = 30


@click.command("import")
@click.argument(
    "files",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path),
)
@click.option("--workflow", help="Plain logs: the workflow's name.")
@click.option(
    "--input-key", metavar="KEY", help="Plain logs: where the input is, such as req.text."
)
@click.option("--output-key", metavar="KEY", help="Plain logs: where the output is.")
@json_option
def import_(files: tuple[Path, ...], as_json: bool, **log_options: str | None) -> None:
    """Import OTLP JSON, LangSmith runs, or JSON Lines with an input and an output.

    One bad line stops the whole import, and importing a file again changes nothing.
    """
    from goldtrace_schemas.trace_files import LogOptions, batches, convert

    with tempfile.TemporaryFile() as spool:
        try:
            contents = convert(_opened(files), LogOptions(**log_options), spool)
        except GoldtraceError as error:
            raise GoldtraceError(f"{error} Nothing was imported.") from error
        if not spool.tell():
            raise GoldtraceError(f"There is no trace in {', '.join(map(str, files))}.")
        with connect() as api:
            new, deleted = _send(api, batches(spool))
    traces = len(contents.trace_ids)
    if deleted:
        note(f"Left out {_count(deleted, 'span')} of traces that were deleted for good.")
    if as_json:
        counts = {"traces": traces, "spans": contents.spans, "new_spans": new}
        print_json(counts | {"skipped": contents.skipped})
        return
    held = contents.spans - new - deleted
    known = f", of which {held} were there already" if held > 0 else ""
    click.echo(f"Imported {_count(traces, 'trace')}: {_count(contents.spans, 'span')}{known}.")
    if contents.skipped:
        note(f"Skipped {_count(contents.skipped, 'record')}: metrics, or logs of no trace.")


@click.command()
@click.argument("trace_ids", nargs=-1, metavar="[TRACE_ID]...")
@filter_options
@click.option("--limit", type=click.IntRange(min=1), help="Only the newest, up to this many.")
@click.option("-o", "--output", type=click.File("wb"), default="-", help="A file, not stdout.")
def export(
    trace_ids: tuple[str, ...], limit: int | None, output: IO[bytes], **options: Any
) -> None:
    """Export traces as OTLP JSON Lines: those named, those that match, or all."""
    filters = filters_given(options)
    if trace_ids and (filters or limit):
        raise click.UsageError("Give trace ids or filters, not both.")
    if not all(trace_id.isalnum() for trace_id in trace_ids):
        raise click.BadParameter("an id is made of hex digits", param_hint="TRACE_ID")
    exported = 0
    # A slow reader of stdout must not keep the home from other commands.
    with tempfile.TemporaryFile() as spool:
        with connect() as api:
            named = [[api.get(f"/traces/{quote(prefix)}")["trace_id"]] for prefix in trace_ids]
            for page in named or _matching(api, filters, limit):
                spool.write(
                    api.request("GET", "/api/v1/trace-files", params={"trace_id": page}).content
                )
                exported += len(page)
        spool.seek(0)
        output.write(b"")  # Opens the file, even if nothing matched.
        shutil.copyfileobj(spool, output)
    note(f"Exported {_count(exported, 'trace')}.")


def _opened(files: tuple[Path, ...]) -> Iterator[tuple[IO[bytes], str]]:
    for path in files:
        with click.open_file(path, "rb") as file:
            yield file, "Standard input" if str(path) == "-" else str(path)


def _send(api: Api, batches: Iterator[bytes]) -> tuple[int, int]:
    """How many spans were new, and how many belong to deleted traces."""
    new = deleted = 0
    for batch in batches:
        try:
            reply = api.request("POST", "/api/v1/trace-files", content=batch).json()
            new, deleted = new + reply["new_spans"], deleted + reply["deleted_spans"]
        except GoldtraceError as error:
            if not new:
                raise
            raise GoldtraceError(
                f"{error} {_count(new, 'span')} had been stored; import again to add the rest."
            ) from error
    # So that the next command sees them. A busy server may never be quite level.
    deadline = time.monotonic() + _SETTLE_SECONDS
    while new and api.get("/status")["lag"] and time.monotonic() < deadline:
        time.sleep(0.1)
    return new, deleted


def _matching(api: Api, filters: dict[str, Any], limit: int | None) -> Iterator[list[str]]:
    cursor, found = None, 0
    while limit is None or found < limit:
        size = _PAGE if limit is None else min(_PAGE, limit - found)
        page = api.get("/traces", limit=size, cursor=cursor, **filters)
        if ids := [trace["trace_id"] for trace in page["traces"]]:
            found += len(ids)
            yield ids
        if not (cursor := page["next_cursor"]):
            return


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
