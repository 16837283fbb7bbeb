"""`goldtrace rescore`."""

import sys
from pathlib import Path

import click

from goldtrace_cli.output import json_option, print_json, print_lines, print_table
from goldtrace_cli.progress import LineProgress
from goldtrace_cli.suite_options import max_cost_option, suite_option
from goldtrace_cli.verdict import print_rules
from goldtrace_replay.gate.verdicts import exit_code
from goldtrace_replay.reports.wording import rule_row
from goldtrace_replay.running import rescore as rescoring
from goldtrace_replay.runs.run_push import find_run
from goldtrace_replay.runs.run_store import LATEST
from goldtrace_replay.suite import load_live_suite
from goldtrace_schemas.wording import amount, counted, one_line

_MAX_CASES_SHOWN = 30


@click.command()
@click.argument("reference", metavar="[RUN]", default=LATEST)
@suite_option
@max_cost_option("Call no judge after this many US dollars.")
@json_option
def rescore(reference: str, suite_path: Path, max_cost: float | None, as_json: bool) -> None:
    """Apply the suite's evaluators and rules to a stored run, and show what would flip.

    RUN is an id, its start, a run's file or `latest`. The candidate is not called and nothing is
    stored. It exits as `replay` does.
    """
    suite = load_live_suite(suite_path, {"max_cost": max_cost})
    result = rescoring.rescore(find_run(reference), suite, LineProgress())
    if as_json:
        print_json(result.to_json())
    else:
        print_rules(result.after)
        _print_flips(result)
    sys.exit(exit_code(result.after.rules))


def _print_flips(result: rescoring.Rescore) -> None:
    rules, cases = result.rule_flips(), result.case_flips()
    if rules:
        print_lines([""])
        names = [rule_row(rule).name for before, after in rules if (rule := after or before)]
        rows = [
            [name, *map(rescoring.rule_word, flip)] for name, flip in zip(names, rules, strict=True)
        ]
        print_table(["Rule", "Was", "Would be"], rows)
    if cases:
        print_lines([""])
        inputs = {case.id: one_line(case.input, 50) for case in result.before.dataset_cases}
        rows = [
            [new.id, old.status, new.status, inputs[new.id], one_line(new.reason or "", 120)]
            for old, new in cases[:_MAX_CASES_SHOWN]
        ]
        print_table(["Case", "Was", "Would be", "Input", "Why"], rows)
    if len(cases) > _MAX_CASES_SHOWN:
        print_lines([f"… and {len(cases) - _MAX_CASES_SHOWN} more, which --json lists."])
    print_lines(["", *result.after.notes])
    if cost := result.after.judge_cost_usd:
        print_lines([f"The judge cost {amount(cost, 'usd')}."])
    flips = f"{counted(len(rules), 'rule')} and {counted(len(cases), 'case')} would flip."
    print_lines([f"{result.headline()} {flips} Nothing was stored."])
