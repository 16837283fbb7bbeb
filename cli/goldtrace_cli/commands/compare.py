"""`goldtrace compare`."""

import sys
from pathlib import Path
from typing import Any, Literal, get_args

import click

from goldtrace_cli.output import json_option, note, print_json
from goldtrace_cli.progress import showing_progress
from goldtrace_cli.suite_options import gate_options, run_options, suite_option
from goldtrace_cli.verdict import html_option
from goldtrace_replay.candidates.launch import prestart
from goldtrace_schemas.run import Preference


@click.command()
@suite_option
@click.option(
    "--candidate",
    "candidates",
    multiple=True,
    metavar="SPEC",
    help="module:function, git:REF, a URL, or a {mapping} as in the suite. "
    "NAME=VALUE before it, or alone, sets a variable. Repeatable.",
)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    help="A model to try on each case's recorded model call. Repeatable.",
)
@click.option(
    "--prompt",
    "prompts",
    multiple=True,
    metavar="FILE",
    help="A system prompt to try, on every --model. Repeatable.",
)
@click.option(
    "--prefer",
    type=click.Choice(get_args(Preference)),
    default="cheapest",
    show_default=True,
    help="Which of the candidates that pass to recommend.",
)
@run_options
@gate_options
@html_option
@json_option
def compare(
    suite_path: Path,
    candidates: tuple[str, ...],
    models: tuple[str, ...],
    prompts: tuple[str, ...],
    prefer: Preference,
    resume: bool,
    fail_on: Literal["block", "warn"],
    dry_run: bool,
    html: Path | None,
    as_json: bool,
    **overrides: Any,
) -> None:
    """Gate several candidates on the same cases, and recommend one that passes.

    Exits with 0 if one passes, 1 if all are blocked, 2 on bad input and 3 if none passes and the
    gate could not decide on some.
    """
    if not (candidates or models or prompts):
        raise click.UsageError("Name the candidates with --candidate, --model or --prompt.")
    prestart()  # The first worker boots while the rest is imported.
    from goldtrace_cli.comparisons import print_standings, standings_json
    from goldtrace_replay.comparing.naming import load_candidates
    from goldtrace_replay.comparing.running import Comparison
    from goldtrace_replay.comparing.standings import Standings
    from goldtrace_replay.reports import write_report
    from goldtrace_replay.runs.run_push import push_if_served

    written, suites = load_candidates(suite_path, overrides, candidates, models, prompts)
    if any(len(set(typed)) < len(typed) for typed in (candidates, models, prompts)):
        note("A candidate that is named twice runs once.")
    if dry_run:
        comparison = Comparison(written, suites)
        comparison.check()
        if as_json:
            print_json({"candidates": list(suites), "workflow_calls": comparison.calls})
        else:
            click.echo(f"The candidates are ready. Comparing them makes {comparison.workload()}.")
        return
    with showing_progress() as progress:
        comparison = Comparison(written, suites, progress, resume=resume)
        runs = comparison.run(prefer, fail_on)
    standings = Standings(runs, prefer, fail_on)
    if as_json:
        print_json(standings_json(standings, comparison.cost))
    else:
        print_standings(standings, comparison.cost)
    for problem in dict.fromkeys(filter(None, map(push_if_served, runs))):
        note(problem)
    if html:
        from goldtrace_replay.comparing.html import render_standings

        write_report(html, render_standings(standings))
    sys.exit(standings.exit_code)
