"""`goldtrace judge`."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from goldtrace_cli.options import limit_option
from goldtrace_cli.output import json_option, print_json, print_lines, print_table
from goldtrace_cli.progress import LineProgress
from goldtrace_cli.suite_options import max_cost_option, suite_option
from goldtrace_replay.calibration.agreement import shown
from goldtrace_replay.running import calibrate as calibration
from goldtrace_replay.suite import load_live_suite
from goldtrace_schemas.wording import counted, one_line

_MAX_DISAGREEMENTS_SHOWN = 20
_UNDECIDED = 3


@click.group()
def judge() -> None:
    """Compare a judge with people's reviews."""


@judge.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@suite_option
@click.option(
    "--workflow",
    metavar="NAME",
    help="Whose reviews to use.  [default: the dataset's, or the only one]",
)
@click.option("--tag", help="Count a rejection only if it has this tag, such as the judge's topic.")
@limit_option("The newest reviews to use, and as many grades.", 1000)
@max_cost_option("Call no judge after this many US dollars.")
@json_option
def calibrate(
    names: tuple[str, ...], suite_path: Path, max_cost: float | None, as_json: bool, **chosen: Any
) -> None:
    """Measure the suite's judges, or those named, and keep the figures beside the suite.

    Exits with 3 if a judge could not be measured.
    """
    suite = load_live_suite(suite_path, {"max_cost": max_cost})
    results, path = calibration.calibrate(suite, names, LineProgress(), **chosen)
    if as_json:
        judges = [result.to_json() for result in results]
        print_json({"judges": judges, "path": str(path) if path else None})
    else:
        for result in results:
            _print_result(result)
        if path:
            print_lines(
                [f"Wrote {os.path.relpath(path)}. Commit it, so that CI's reports have it."]
            )
    if any(result.problem for result in results):
        sys.exit(_UNDECIDED)


def _print_result(result: calibration.JudgeResult) -> None:
    counts = result.counts
    good, bad = counts.both_pass + counts.false_flags, counts.both_fail + counts.missed_flags
    meanings = {
        "agreement": f"{counts.both_pass + counts.both_fail} of {counted(counts.total, 'label')}",
        "kappa": "1 is perfect and 0 is chance" if good and bad else "needs both kinds of label",
        "missed_flags": f"it passed {counts.missed_flags} of the {bad} that people rejected",
        "false_flags": f"it failed {counts.false_flags} of the {good} that people approved",
    }
    rows = [
        [name.replace("_", " "), shown(name, figure), meanings[name]]
        for name, figure in counts.figures().items()
    ]
    print_lines([f"Judge {result.name}"])
    print_table(["Figure", "Value (95% interval)", ""], rows)
    print_lines(f"Left out {count:,}, as {why}." for why, count in result.left_out.items())
    for label, score in result.disagreements[:_MAX_DISAGREEMENTS_SHOWN]:
        print_lines(["", f"{'False flag' if label.approved else 'Missed flag'} on {label.source}"])
        said = {
            "input": label.case.input,
            "output": label.recording.output,
            "judge": score.reason,
            "reviewer": label.note,
        }
        print_lines(f"  {who}: {one_line(text, 200)}" for who, text in said.items() if text)
    if (more := len(result.disagreements) - _MAX_DISAGREEMENTS_SHOWN) > 0:
        print_lines([f"… and {more} more, which --json lists."])
    print_lines([f"Not kept. {result.problem}", ""] if result.problem else [""])
