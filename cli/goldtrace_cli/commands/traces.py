"""`goldtrace traces`"""

from typing import Any

import click

from goldtrace.client import connect
from goldtrace_cli.commands.trace_deletion import delete
from goldtrace_cli.commands.trace_files import export, import_
from goldtrace_cli.options import LISTED, limit_option, trace_id
from goldtrace_cli.output import json_option, note, print_json
from goldtrace_cli.trace_filters import filter_options, filters_given
from goldtrace_cli.trace_views import print_trace, print_trace_list


@click.group()
def traces() -> None:
    """List, show, import, export and delete traces."""


traces.add_command(import_)
traces.add_command(export)
traces.add_command(delete)


@traces.command("list")
@filter_options
@limit_option("The most to list.", LISTED)
@json_option
def list_traces(as_json: bool, limit: int, **options: Any) -> None:
    """List traces, newest first."""
    filters = filters_given(options)
    with connect() as client:
        found = list(client.traces.list(limit + 1, **filters))
    has_more, found = len(found) > limit, found[:limit]
    if as_json:
        print_json(found)
    elif found:
        print_trace_list(found)
    elif filters:
        note("No trace matches.")
    else:
        note("No traces yet. Start `goldtrace serve`, and run an app that calls goldtrace.init().")
    if has_more:
        note("There are more: raise --limit, or go further back with --until.")


@traces.command()
@click.argument("prefix", metavar="ID", type=trace_id)
@json_option
def show(prefix: str, as_json: bool) -> None:
    """Show a trace and its span tree. The first digits of its id are enough."""
    with connect() as client:
        trace = client.traces.get(prefix)
    if as_json:
        print_json(trace)
    else:
        print_trace(trace)
