"""`goldtrace review`"""

import sys
from collections import Counter
from collections.abc import Mapping
from typing import Any, get_args

import click

from goldtrace.client import connect
from goldtrace_cli.options import (
    LISTED,
    actions_option,
    behavior_option,
    expected_option,
    limit_option,
    note_option,
    reviewer_option,
    together,
)
from goldtrace_cli.output import json_option, note, print_json, print_table, short_id
from goldtrace_cli.review_flow import ReviewFlow
from goldtrace_cli.review_screen import print_disagreement, print_offer, remarks_line
from goldtrace_cli.turns import conversation_turns
from goldtrace_schemas.api.reviews import ReviewStatus, TraceReviews
from goldtrace_schemas.wording import one_line

_trace_ids = click.argument("trace_ids", metavar="ID...", nargs=-1, required=True)
_mark_options = together(
    note_option,
    click.option("--tag", "add_tags", multiple=True, help="Add a tag for the case. Repeatable."),
    click.option("--untag", "remove_tags", multiple=True, help="Take a tag off. Repeatable."),
    click.option("--critical/--not-critical", default=None, help="Whether the case is critical."),
    reviewer_option,
    json_option,
)
_verdict_options = together(
    behavior_option,
    click.option("--resolve", is_flag=True, help="Overrule reviewers who disagree."),
    _mark_options,
)


@click.group()
def review() -> None:
    """Approve, correct or reject traces. An id may be cut short while it stays unique."""


@review.command("next")
@click.option("--workflow", metavar="NAME", help="Only this workflow's traces.")
@click.option(
    "--near-duplicates", "repeats", is_flag=True, help="Offer those too, once all else is done."
)
@reviewer_option
@json_option
def next_trace(as_json: bool, **request: Any) -> None:
    """Review the traces most worth it, one key for each action.

    With --json, or with no terminal, it prints the next trace and stops.
    """
    if sys.stdin.isatty() and not as_json:
        ReviewFlow(**request).run()
        return
    with connect() as client:
        offer = client.queue.next(**request)
    if as_json:
        print_json(offer)
    elif offer:
        print_offer(offer)
        note(
            f"Next: `goldtrace review approve {short_id(offer.trace.trace_id)}`, or correct "
            "or reject it. In a terminal, this command takes one key for each."
        )
    else:
        note("Nothing new is left to review.")


@review.command()
@click.argument("trace_ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--conversation", metavar="ID", help="Approve each of its turns that has no verdict yet."
)
@_verdict_options
def approve(trace_ids: list[str], conversation: str | None, as_json: bool, **given: Any) -> None:
    """Accept what each trace said and did as what is expected."""
    if bool(trace_ids) == (conversation is not None):
        raise click.UsageError("Give trace ids, or --conversation.")
    if conversation is not None:
        trace_ids, given["only_unreviewed"] = conversation_turns(conversation), True
    _give({"verdict": "approved", "trace_ids": trace_ids, **given}, as_json)


@review.command()
@click.argument("trace_id", metavar="ID")
@expected_option
@actions_option
@_verdict_options
def correct(trace_id: str, as_json: bool, **given: Any) -> None:
    """Say what the output or the actions should have been, which makes a regression case."""
    _give({"verdict": "corrected", "trace_ids": [trace_id], **given}, as_json)


@review.command()
@_trace_ids
@expected_option
@_verdict_options
def reject(as_json: bool, **given: Any) -> None:
    """Keep traces out of datasets. With a better answer, this is a correction."""
    _give({"verdict": "rejected", **given}, as_json)


@review.command()
@_trace_ids
@_mark_options
def mark(as_json: bool, **given: Any) -> None:
    """Change tags, the note or the critical mark, and leave the verdict as it is."""
    if all(given[name] in (None, ()) for name in ("note", "add_tags", "remove_tags", "critical")):
        raise click.UsageError("Give --tag, --untag, --note, --critical or --not-critical.")
    _give(given, as_json)


@review.command()
@click.argument("trace_id", metavar="[ID]", required=False)
@reviewer_option
@json_option
def undo(as_json: bool, **given: Any) -> None:
    """Take back your last review command, or your last review of one trace."""
    with connect() as client:
        traces = client.reviews.undo(**given)
    _print_outcome(traces, as_json)


@review.command("list")
@click.option(
    "--status",
    type=click.Choice([s for s in get_args(ReviewStatus) if s != "unreviewed"]),
    help="Only traces that stand so.",
)
@limit_option("The most to list.", LISTED)
@json_option
def list_reviews(as_json: bool, **wanted: Any) -> None:
    """List reviewed traces, the last reviewed first."""
    with connect() as client:
        page = client.reviews.page(**wanted)
    if as_json:
        print_json(page.traces)
        return
    if page.traces:
        print_table(
            ["Trace", "Status", "Input", "Reviews"],
            [
                [
                    short_id(trace.trace_id),
                    trace.status,
                    one_line(trace.input_preview or "", 50),
                    "\n".join(remarks_line(each) for each in trace.reviews if each.counts),
                ]
                for trace in page.traces
            ],
        )
    note(_tally(page.counts) or "Nothing is reviewed yet. Start with `goldtrace review next`.")


def _give(options: dict[str, Any], as_json: bool) -> None:
    """Sends only the options that were given, so that the rest of an earlier review stays."""
    request = {name: value for name, value in options.items() if value not in (None, ())}
    if request.get("critical") is False:
        request["remove_critical"] = True
    with connect() as client:
        traces = client.reviews.give(**request)
    _print_outcome(traces, as_json)


def _print_outcome(traces: list[TraceReviews], as_json: bool) -> None:
    if as_json:
        print_json(traces)
        return
    click.echo(_tally(Counter(trace.status for trace in traces)))
    for trace in traces:
        if trace.status == "disputed":
            print_disagreement(trace)


def _tally(counts: Mapping[ReviewStatus, int]) -> str:
    return ", ".join(f"{count} {status}" for status, count in counts.items())
