"""A run in the terminal."""

from pathlib import Path

import click
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from goldtrace_cli.options import together
from goldtrace_cli.output import console, plain, print_block
from goldtrace_replay.reports import wording
from goldtrace_replay.reports.comparison import worst_cases
from goldtrace_schemas.run import Run
from goldtrace_schemas.wording import one_line

MAX_CASES_SHOWN = 5

_REPORT = click.Path(dir_okay=False, path_type=Path)
_STYLES = {"PASS": "bold green", "BLOCK": "bold red"}


report_options = together(
    *(
        click.option(f"--{name}", type=_REPORT, help=f"Write the report as {what}.")
        for name, what in (("html", "HTML"), ("markdown", "Markdown"), ("junit", "JUnit XML"))
    )
)


def styled_verdict(word: str) -> Text:
    return plain(word, _STYLES.get(word, "bold yellow"))


def print_run(run: Run, max_cases: int = MAX_CASES_SHOWN) -> None:
    out = console()
    print_rules(run)
    _print_cases(out, run, max_cases)
    out.print()
    for fact in wording.facts(run):
        out.print(plain(fact, "dim"), soft_wrap=True)
    headline = styled_verdict(wording.verdict_word(run))
    out.print(Text.assemble(headline, "  ", plain(wording.subject(run))), soft_wrap=True)
    out.print(plain(f"{wording.case_tally(run)}. Run {run.id}."), soft_wrap=True)


def print_rules(run: Run) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold", max_width=28)
    table.add_column(overflow="fold")
    for rule in run.rules:
        row = wording.rule_row(rule)
        figures = [row.limit]
        if rule.candidate_rate:
            figures.append(row.candidate.replace("\n", ": "))
        if rule.baseline_rate:
            figures.append(f"baseline {row.baseline.splitlines()[0]}")
        why = plain(row.explanation)
        if beneath := " · ".join(filter(None, figures)):
            why = Text.assemble(why, "\n", plain(beneath, "dim"))
        table.add_row(styled_verdict(row.verdict), plain(row.name, "bold"), why)
    print_block(table)


def _print_cases(out: Console, run: Run, max_cases: int) -> None:
    cases = wording.needing_attention(run)
    if cases:
        out.print()
    for shown in worst_cases(run, max_cases):
        case = shown.result
        label = plain(f"{case.id} ({wording.case_label(case)})", "bold")
        given = plain(one_line(shown.input_line, 70))
        out.print(Text.assemble(label, "  ", given), soft_wrap=True)
        if shown.output_line:
            print_block(Padding.indent(plain(f"output: {one_line(shown.output_line, 300)}"), 2))
        if case.reason:
            print_block(Padding.indent(plain(one_line(case.reason, 600), "dim"), 2))
    if len(cases) > max_cases:
        more = f"… and {len(cases) - max_cases} more: goldtrace runs show {run.id}"
        out.print(plain(more), soft_wrap=True)
