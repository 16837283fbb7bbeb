"""The options of the commands that run a suite."""

from pathlib import Path

import click

from goldtrace_cli.options import Decorator, setting, together

suite_option = setting(
    "--suite",
    "suite_path",
    type=click.Path(path_type=Path),
    default="goldtrace.yaml",
    show_default=True,
    metavar="FILE",
    help="The suite's file.",
)
# Each of these replaces the suite's key of the same name.
candidate_option = setting(
    "--candidate", metavar="SPEC", help="The version to run: module:function or git:REF."
)
pace_options = together(
    setting("--concurrency", type=int, metavar="N", help="Cases in flight at once."),
    setting("--timeout", type=float, metavar="SECONDS", help="How long one case may take."),
)


def max_cost_option(meaning: str) -> Decorator:
    return setting("--max-cost", type=float, metavar="USD", help=meaning)


run_options = together(
    setting("--dataset", metavar="FILE|NAME[@N]", help="A file of cases, or a stored dataset."),
    pace_options,
    setting("--repeats", type=int, metavar="N", help="Runs of each case."),
    max_cost_option("Stop after this many US dollars."),
    click.option("--resume", is_flag=True, help="Keep the finished runs of an interrupted one."),
)
suite_options = together(suite_option, candidate_option, run_options)
gate_options = together(
    setting(
        "--baseline",
        metavar="SPEC",
        help="What to compare with: recorded, none, a frozen .json file, module:function or "
        "git:REF.",
    ),
    setting(
        "--fail-on",
        type=click.Choice(["block", "warn"]),
        default="block",
        show_default=True,
        help="The mildest verdict that exits with 1.",
    ),
    click.option(
        "--dry-run", is_flag=True, help="Check the suite and import the candidate, but run no case."
    ),
)
