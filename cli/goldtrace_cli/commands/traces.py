"""`goldtrace traces`"""

from typing import Any
from urllib.parse import quote

import click

from goldtrace._api import connect
from goldtrace_cli.commands.trace_deletion import delete
from goldtrace_cli.commands.trace_files import export, import_
from goldtrace_cli.output import json_option, note, print_json
from goldtrace_cli.trace_filters import filter_options, filters_given
from goldtrace_cli.trace_views import print_trace, print_trace_list

_LARGEST_PAGE = 1000


@click.group()
def traces() -> None:
    """List, show, import, export and delete traces."""


traces.add_command(import_)
traces.add_command(export)
traces.add_command(delete)


@traces.command("list")
@filter_options
@click.option("--limit", type=click.IntRange(min=1), default=50, show_default=True)
@click.option("--cursor", help="Go on where an earlier listing stopped.")
@json_option
def list_traces(as_json: bool, limit: int, cursor: str | None, **options: Any) -> None:
    """List traces, newest first."""
    filters = filters_given(options)
    found: list[dict[str, Any]] = []
    with connect() as api:
        while len(found) < limit:
            size = min(limit - len(found), _LARGEST_PAGE)
            page = api.get("/traces", limit=size, cursor=cursor, **filters)
            found += page["traces"]
            if not (cursor := page["next_cursor"]):
                break
    if as_json:
        print_json(found)
    elif found:
        print_trace_list(found)
    elif filters:
        note("No trace matches.")
    else:
        note("No traces yet. Start `goldtrace serve`, and run an app that calls goldtrace.init().")
    if cursor:
        note(f"There are more: add --cursor {cursor}")


@traces.command()
@click.argument("trace_id")
@json_option
def show(trace_id: str, as_json: bool) -> None:
    """Show a trace and its span tree. The first digits of its id are enough."""
    if not trace_id.strip().isalnum():
        raise click.BadParameter("an id is made of hex digits", param_hint="TRACE_ID")
    with connect() as api:
        trace = api.get(f"/traces/{quote(trace_id.strip())}")
    if as_json:
        print_json(trace)
    else:
        print_trace(trace)
