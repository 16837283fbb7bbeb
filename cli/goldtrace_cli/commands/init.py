"""`goldtrace init`"""

import os
import shlex
from pathlib import Path

import click

from goldtrace_cli.output import json_option, note, print_json
from goldtrace_cli.progress import LineProgress
from goldtrace_replay.running.freeze import freeze
from goldtrace_replay.scaffold import write_project
from goldtrace_replay.suite import DEFAULT_SUITE, load_suite


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option(
    "--candidate", metavar="MODULE:FUNCTION|URL", help="Your workflow.  [default: a starter]"
)
@click.option("--dataset", metavar="FILE|NAME[@N]", help="Your cases.  [default: starter cases]")
@json_option
def init(folder: Path, candidate: str | None, dataset: str | None, as_json: bool) -> None:
    """Write a suite, starter cases and a CI workflow. It never runs your workflow."""
    written = write_project(folder, candidate, dataset, LineProgress())
    suite = folder / DEFAULT_SUITE
    if candidate is None:
        written.append(freeze(load_suite(suite)).path)
    paths = [os.path.relpath(path) for path in written]
    if as_json:
        print_json({"written": paths})
    else:
        click.echo("\n".join(f"Wrote {path}" for path in paths))
    where = "" if folder == Path() else f" --suite {shlex.quote(str(suite))}"
    if candidate is None:
        note(f"\nNext: run `goldtrace replay{where}`, break starter_app.py, and run it again.")
        return
    cases = "check the suite's evaluators" if dataset else "put your own cases in cases.jsonl"
    note(
        f"\nNext: {cases}, run `goldtrace baseline freeze{where}` on the version that you trust, "
        f"then gate each change with `goldtrace replay{where}`."
    )
