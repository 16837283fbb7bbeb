"""`goldtrace traces`"""

from datetime import datetime
from typing import Any
from urllib.parse import quote

import click

from goldtrace._api import connect
from goldtrace_cli.moments import Moment
from goldtrace_cli.output import json_option, note, print_json
from goldtrace_cli.trace_views import print_trace, print_trace_list

_LARGEST_PAGE = 1000


@click.group()
def traces() -> None:
    """List, show, import, export and delete traces."""


@traces.command("list")
@click.option("--workflow", help="Only this workflow.")
@click.option("--version", help="Only this version of it.")
@click.option("--user", help="Only this user.")
@click.option("--conversation", help="Only this conversation.")
@click.option("--tag", help="Only traces with this tag.")
@click.option("--model", help="Only traces that called this model.")
@click.option("--errors/--no-errors", default=None, help="Only traces that failed, or did not.")
@click.option(
    "--feedback",
    type=click.Choice(["positive", "negative", "any", "none"], case_sensitive=False),
    help="By the latest feedback; below 0.5 is negative.",
)
@click.option("--since", type=Moment(), help="An age (90m, 2h, 7d) or a date (2026-03-01 14:00).")
@click.option("--until", type=Moment(), help="Likewise. Dates are local unless they name a zone.")
@click.option("--search", metavar="TEXT", help="Text in any span, in any letter case.")
@click.option("--limit", type=click.IntRange(min=1), default=50, show_default=True)
@click.option("--cursor", help="Go on where an earlier listing stopped.")
@json_option
def list_traces(as_json: bool, limit: int, cursor: str | None, **options: Any) -> None:
    """List traces, newest first."""
    filters = {
        name: value.isoformat() if isinstance(value, datetime) else value
        for name, value in options.items()
        if value is not None
    }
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
