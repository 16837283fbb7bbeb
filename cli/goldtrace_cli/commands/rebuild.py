"""`goldtrace rebuild`"""

import click
from rich.progress import track

from goldtrace.client import connect
from goldtrace_cli.output import console, json_option, note, print_json


@click.command()
@json_option
def rebuild(as_json: bool) -> None:
    """Recreate the store's tables from the event log.

    Nothing is dropped: spans that the log no longer holds stay, and every trace's summary is
    derived from them again. It is safe beside a running server, and safe to interrupt.
    """
    with connect() as client:
        note("Projecting the event log again.")
        begun = client.operations.begin_rebuild()
        parts = begun.parts
        progress = track(range(1, parts + 1), "Summarising traces", console=console(stderr=True))
        traces = sum(client.operations.rebuild_part(part, parts) for part in progress)
    if as_json:
        print_json({"events": begun.events, "traces": traces})
    else:
        click.echo(f"Projected {begun.events:,} events again and summarised {traces:,} traces.")
