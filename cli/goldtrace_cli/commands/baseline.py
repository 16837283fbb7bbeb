"""`goldtrace baseline`."""

import os
from pathlib import Path
from typing import Any

import click

from goldtrace_cli.output import json_option, note, print_json, print_table
from goldtrace_cli.progress import showing_progress
from goldtrace_cli.suite_options import suite_options
from goldtrace_replay.candidates.launch import prestart
from goldtrace_schemas.wording import amount, counted


@click.group()
def baseline() -> None:
    """Freeze the results that later changes are compared with."""


@baseline.command()
@suite_options
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write.  [default: the suite's baseline, or baselines/main.json]",
)
@click.option(
    "--record",
    is_flag=True,
    help="Run the tools that only read for real, and keep their results for hand-written cases.",
)
@json_option
def freeze(
    suite_path: Path,
    resume: bool,
    output: Path | None,
    record: bool,
    as_json: bool,
    **overrides: Any,
) -> None:
    """Run the candidate, and write its results and fingerprints to a file for git."""
    prestart()  # the worker boots while the rest is imported
    from goldtrace_replay.running import freeze as freezing
    from goldtrace_replay.suite import load_suite

    suite = load_suite(suite_path, overrides)
    with showing_progress() as progress:
        made = freezing.freeze(suite, output, record=record, resume=resume, progress=progress)
    if as_json:
        print_json(
            {
                "path": str(made.path),
                "candidate": made.candidate.model_dump(),
                "cases": made.cases,
                "recorded": made.recorded,
                "attempts": made.attempts,
                "cost_usd": made.cost_usd,
                "commit": made.commit,
                "notes": made.notes,
                "rates": {name: rate.model_dump() for name, rate in made.rates.items()},
                "means": made.means,
            }
        )
    else:
        print_table(
            ["Evaluator", "Passed", "Failed", "Unscored"],
            [(name, rate.passed, rate.failed, rate.unscored) for name, rate in made.rates.items()],
        )
        for name, mean in made.means.items():
            click.echo(f"`{name}` gives a number, whose mean is {amount(mean, 'score')}.")
        for line in made.notes:
            click.echo(line)
        cost = f" that cost {amount(made.cost_usd, 'usd')}" if made.cost_usd else ""
        click.echo(
            f"Froze {made.candidate.reference} in {os.path.relpath(made.path)}, "
            f"from {counted(made.attempts, 'attempt')}{cost}. "
            "Commit it, then gate each change with `goldtrace replay`."
        )
    if not made.in_use:
        line = f"baseline: {os.path.relpath(made.path, suite.base_dir)}"
        note(f"To compare with it, put `{line}` in {suite_path}.")
