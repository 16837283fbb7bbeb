"""`goldtrace shadow`."""

import signal
import sys
from pathlib import Path
from typing import Any

import click

from goldtrace_cli.options import limit_option
from goldtrace_cli.output import json_option, print_json, print_lines, print_table
from goldtrace_cli.progress import LineProgress
from goldtrace_cli.suite_options import (
    candidate_option,
    max_cost_option,
    pace_options,
    suite_option,
)
from goldtrace_cli.time_option import TimeOption
from goldtrace_replay.gate.settings import parse_share
from goldtrace_replay.reports.wording import measure_text
from goldtrace_replay.shadow import session
from goldtrace_replay.shadow.follower import Options
from goldtrace_replay.shadow.tally import Summary
from goldtrace_replay.shadow.wording import headline, pass_rate
from goldtrace_replay.suite import load_live_suite
from goldtrace_schemas.run import Rate
from goldtrace_schemas.wording import amount


def _sample_rate(text: str) -> float:
    is_bare = not str(text).rstrip().endswith(("%", "％"))
    if not (rate := parse_share(float(text) if is_bare else text)):
        raise ValueError("must be above 0")
    return rate


@click.command()
@suite_option
@candidate_option
@click.option("--no-candidate", is_flag=True, help="Only score live traffic.")
@click.option(
    "--workflow",
    metavar="NAME",
    help="Whose traces to follow.  [default: the dataset's, or the only one]",
)
@click.option(
    "--sample-rate",
    type=_sample_rate,
    default="100%",
    metavar="SHARE",
    help="The share of traces to take, such as 10% or 0.1.",
    show_default=True,
)
@max_cost_option("Stop after this many US dollars, over all resumes.")
@pace_options
@click.option(
    "--since", type=TimeOption(), help="Take traces that arrived since: 2h, 7d, 2026-03-01."
)
@click.option("--once", is_flag=True, help="Stop on catching up, rather than wait for more.")
@limit_option("Stop after N more traces.")
@click.option("--restart", is_flag=True, help="Forget the comparison, its place and its spending.")
@json_option
def shadow(suite_path: Path, as_json: bool, **given: Any) -> None:
    """Replay live traffic against a candidate, or with none, score it.

    It resumes where it stopped. Ctrl-C or SIGTERM ends it with the comparison so far.
    """
    if given["candidate"] and given["no_candidate"]:
        raise click.UsageError("Give --candidate or --no-candidate, not both.")
    overrides = {key: given.pop(key) for key in ("candidate", "max_cost", "concurrency", "timeout")}
    suite = load_live_suite(suite_path, overrides)
    on_sigterm = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        summary = session.shadow(suite, suite_path, Options(**given), LineProgress())
    finally:
        signal.signal(signal.SIGTERM, on_sigterm)
    if as_json:
        print_json(summary.model_dump(mode="json"))
    else:
        _print_summary(summary)
    if summary.stopped == "unpriced":
        sys.exit(2)


def _print_summary(summary: Summary) -> None:
    rows = [[f"{name} agrees", "", _rate(rate), ""] for name, rate in summary.agreement.items()]
    for check in summary.checks:
        moved = f"{check.worse:,} worse, {check.better:,} better"
        rows.append([check.name, _rate(check.production), _rate(check.candidate), moved])
    for each in summary.measures:
        change = (
            each.candidate / each.production - 1 if each.candidate and each.production else None
        )
        amounts = [amount(side, each.unit) for side in (each.production, each.candidate)]
        rows.append([each.name, *amounts, "" if change is None else f"{change:+.0%}"])
    columns = 4 if summary.candidate else 2
    if summary.traces:
        headers = ["Check", "Production", "Candidate", "Change"]
        print_table(headers[:columns], [row[:columns] for row in rows])
        print_lines([""])
    print_lines(
        f"{check.name}: {check.calibration}" for check in summary.checks if check.calibration
    )
    print_lines(
        f"Skipped {each.count:,}, as {each.explanation}; for one, see trace {each.example}."
        for each in summary.skipped
    )
    print_lines([*summary.notes, headline(summary)])


def _rate(rate: Rate | None) -> str:
    return measure_text(pass_rate(rate), rate, "rate") if rate else ""
