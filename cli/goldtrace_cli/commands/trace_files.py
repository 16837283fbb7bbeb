"""`goldtrace traces import` and `goldtrace traces export`"""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import click

from goldtrace_cli.options import limit_option, output_option, trace_id
from goldtrace_cli.output import json_option, note, print_json
from goldtrace_cli.trace_filters import filter_options, filters_given
from goldtrace_schemas.wording import counted


@click.command("import")
@click.argument(
    "files",
    metavar="FILE...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path),
)
@click.option("--workflow", metavar="NAME", help="Plain logs: the workflow's name.")
@click.option(
    "--input-key", metavar="KEY", help="Plain logs: where the input is, such as req.text."
)
@click.option("--output-key", metavar="KEY", help="Plain logs: where the output is.")
@json_option
def import_(files: tuple[Path, ...], as_json: bool, **log_options: str | None) -> None:
    """Import OTLP JSON, LangSmith runs, or JSON Lines with an input and an output.

    One bad line stops the whole import, and importing a file again changes nothing.
    """
    from goldtrace_cli.transfers.trace_transfer import import_traces
    from goldtrace_traces.importers import LogOptions

    done = import_traces(_opened(files), LogOptions(**log_options))
    if as_json:
        print_json(asdict(done))
    else:
        held = done.spans - done.new_spans - done.deleted_spans
        known = f", of which {held} were there already" if held > 0 else ""
        click.echo(
            f"Imported {counted(done.traces, 'trace')}: {counted(done.spans, 'span')}{known}."
        )
    if done.deleted_spans:
        note(
            f"Left out {counted(done.deleted_spans, 'span')} of traces that were deleted for good."
        )
    if done.skipped:
        note(f"Skipped {counted(done.skipped, 'record')}: metrics, or logs of no trace.")


@click.command()
@click.argument("trace_ids", nargs=-1, metavar="[ID]...", type=trace_id)
@filter_options
@limit_option("Only the newest N.")
@output_option
def export(
    trace_ids: tuple[str, ...], limit: int | None, output: IO[bytes], **options: Any
) -> None:
    """Export traces as OTLP JSON Lines: those named, those that match, or all."""
    from goldtrace_cli.transfers.trace_transfer import export_traces

    filters = filters_given(options)
    if trace_ids and (filters or limit):
        raise click.UsageError("Give trace ids or filters, not both.")
    with tempfile.TemporaryFile() as spool:
        exported = export_traces(trace_ids, filters, limit, spool)
        output.write(b"")  # Opens the file, even if nothing matched.
        shutil.copyfileobj(spool, output)
    note(f"Exported {counted(exported, 'trace')}.")


def _opened(files: tuple[Path, ...]) -> Iterator[tuple[IO[bytes], str]]:
    for path in files:
        with click.open_file(path, "rb") as file:
            yield file, "Standard input" if str(path) == "-" else str(path)
