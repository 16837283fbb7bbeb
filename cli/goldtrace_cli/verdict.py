"""A run in the terminal."""

from collections.abc import Callable
from pathlib import Path

import click
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from goldtrace_cli.output import console, plain
from goldtrace_replay.reports import wording
from goldtrace_schemas.run import Run

MAX_CASES_SHOWN = 5

_STYLES = {"PASS": "bold green", "BLOCK": "bold red"}


def report_options(command: Callable[..., None]) -> Callable[..., None]:
    """The arguments of `write_reports`."""
    file = click.Path(dir_okay=False, path_type=Path)
    for name, what in (("junit", "JUnit XML"), ("markdown", "Markdown"), ("html", "HTML")):
        command = click.option(f"--{name}", type=file, help=f"Write the report as {what}.")(command)
    return command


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
        why = Text.assemble(plain(row.explanation), "\n", plain(" · ".join(figures), "dim"))
        table.add_row(styled_verdict(row.verdict), plain(row.name, "bold"), why)
    console().print(table)


def _print_cases(out: Console, run: Run, max_cases: int) -> None:
    cases = wording.needing_attention(run)
    inputs = {case.id: case.input for case in run.dataset_cases}
    if cases:
        out.print()
    for case in cases[:max_cases]:
        label = plain(f"{case.id} ({wording.case_label(case)})", "bold")
        given = plain(wording.one_line(inputs.get(case.id, ""), 70))
        out.print(Text.assemble(label, "  ", given), soft_wrap=True)
        if case.reason:
            out.print(Padding.indent(plain(wording.one_line(case.reason, 600), "dim"), 2))
    if len(cases) > max_cases:
        more = f"… and {len(cases) - max_cases} more: goldtrace runs show {run.id}"
        out.print(plain(more), soft_wrap=True)
