"""`goldtrace runs`"""

from pathlib import Path
from typing import IO, Any

import click

from goldtrace.client import connect
from goldtrace_cli.options import LISTED, limit_option, note_option, output_option, reviewer_option
from goldtrace_cli.output import json_option, note, print_json, print_table
from goldtrace_cli.verdict import html_option, print_run, report_options, styled_verdict
from goldtrace_replay.reports import write_report, write_reports
from goldtrace_replay.reports.wording import verdict_word
from goldtrace_replay.runs.run_push import all_runs, find_run, push_run
from goldtrace_replay.runs.run_store import LATEST, run_to_json
from goldtrace_schemas.sign_off import SignOffFile

_run = click.argument("reference", metavar="[RUN]", default=LATEST)


@click.group()
def runs() -> None:
    """List, show, diff and push stored runs. RUN is an id, its start, a run's file or `latest`."""


@runs.command("list")
@limit_option("The most to list.", LISTED)
@json_option
def list_runs(limit: int, as_json: bool) -> None:
    """List this home's runs and the server's, newest first."""
    listings = all_runs(limit)
    if as_json:
        print_json([listing.model_dump(mode="json") for listing in listings])
    elif not listings:
        note("No runs yet. `goldtrace replay` makes one.")
    else:
        print_table(
            ["Run", "Verdict", "Candidate", "Version", "Dataset", "Cases passed"],
            [
                [
                    each.id,
                    styled_verdict(verdict_word(each)),
                    each.candidate.reference,
                    each.candidate.version or "",
                    each.dataset,
                    f"{each.passed} of {each.cases}",
                ]
                for each in listings
            ],
        )


@runs.command()
@_run
@report_options
@json_option
def show(reference: str, as_json: bool, **reports: Path | None) -> None:
    """Show a run. Its JSON holds every output, and is a file that `push` takes."""
    run = find_run(reference)
    write_reports(run, **reports)
    if as_json:
        print_json(run_to_json(run))
    else:
        print_run(run, max_cases=len(run.cases))


@runs.command()
@click.argument("first", metavar="RUN")
@click.argument("second", metavar="RUN")
@limit_option("The most cases to list of each kind.", LISTED)
@html_option
@json_option
def diff(first: str, second: str, limit: int, html: Path | None, as_json: bool) -> None:
    """Show what changed from one run to another, and which cases that fixed or broke."""
    from goldtrace_cli.comparisons import print_diff
    from goldtrace_replay.comparing.run_diff import RunDiff

    found = RunDiff(find_run(first), find_run(second))
    if html:
        from goldtrace_replay.comparing.html import render_diff

        write_report(html, render_diff(found))
    if as_json:
        print_json(found.as_json())
    else:
        print_diff(found, limit)


@runs.command()
@_run
@json_option
def push(reference: str, as_json: bool) -> None:
    """Send a run, such as one made in CI, to the server."""
    run = find_run(reference)
    push_run(run)
    if as_json:
        print_json(run.listing().model_dump(mode="json"))
    else:
        click.echo(f"Pushed run {run.id}.")


@runs.command("sign-off")
@click.argument("reference", metavar="RUN")
@click.argument("case_ids", metavar="CASE...", nargs=-1, required=True)
@click.option("--reject", is_flag=True, help="Reject the outputs, not approve them.")
@note_option
@reviewer_option
@json_option
def sign_off(reference: str, reject: bool, as_json: bool, **request: Any) -> None:
    """Approve or reject a run's outputs.

    It holds for every run of that candidate on those cases.
    """
    run = find_run(reference)
    push_run(run)
    with connect() as client:
        given = client.runs.sign_off(run.id, approved=not reject, **request)
    if as_json:
        print_json(given)
    else:
        word = "Rejected" if reject else "Approved"
        click.echo(f"{word} {len(given)} for the candidate {run.candidate.fingerprint}.")


@runs.command("export-sign-offs")
@output_option
def export_sign_offs(output: IO[bytes]) -> None:
    """Export the file that a suite's `sign_off` names in a job with no server."""
    with connect() as client:
        file = SignOffFile(sign_offs=client.runs.sign_offs())
    print_json(file.model_dump(mode="json"), output)
