"""`goldtrace replay`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from goldtrace_cli.output import json_option, note, print_json
from goldtrace_cli.progress import showing_progress
from goldtrace_cli.suite_options import gate_options, suite_options
from goldtrace_cli.verdict import print_run, report_options
from goldtrace_replay.candidates.launch import prestart


@click.command()
@suite_options
@gate_options
@report_options
@json_option
def replay(
    suite_path: Path,
    resume: bool,
    fail_on: str,
    dry_run: bool,
    html: Path | None,
    markdown: Path | None,
    junit: Path | None,
    as_json: bool,
    **overrides: Any,
) -> None:
    """Run a candidate over a dataset and gate it.

    Exits with 0 on PASS or WARN, 1 on BLOCK, 2 on bad input and 3 if the gate could not decide.
    """
    prestart()  # the worker boots while the rest is imported
    from goldtrace_replay.gate.verdicts import exit_code
    from goldtrace_replay.reports import write_reports
    from goldtrace_replay.running import runner
    from goldtrace_replay.runs.run_push import push_if_served
    from goldtrace_replay.runs.run_store import run_to_json
    from goldtrace_replay.suite import load_suite

    suite = load_suite(suite_path, overrides)
    if dry_run:
        calls = runner.dry_run(suite)
        if as_json:
            print_json(asdict(calls))
        else:
            click.echo(f"The suite is ready. A replay makes {calls}.")
        return
    with showing_progress() as progress:
        run = runner.replay(suite, resume=resume, progress=progress)
    if as_json:
        print_json(run_to_json(run, full=False))
    else:
        print_run(run)
    if problem := push_if_served(run):
        note(problem)
    write_reports(run, html=html, markdown=markdown, junit=junit)
    sys.exit(exit_code(run.rules, fail_on=fail_on))
