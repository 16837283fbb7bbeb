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
from goldtrace_replay.reports.calls import CallRow, Segment, agreement_rows, as_line
from goldtrace_replay.reports.comparison import worst_cases
from goldtrace_schemas.run import Run
from goldtrace_schemas.wording import one_line

MAX_CASES_SHOWN = 5
_MAX_CALLS_SHOWN = 4
_CALL_WIDTH = 160

_REPORT = click.Path(dir_okay=False, path_type=Path)
_STYLES = {"PASS": "bold green", "BLOCK": "bold red"}


html_option = click.option("--html", type=_REPORT, help="Write the report as HTML.")
report_options = together(
    html_option,
    *(
        click.option(f"--{name}", type=_REPORT, help=f"Write the report as {what}.")
        for name, what in (("markdown", "Markdown"), ("junit", "JUnit XML"))
    ),
)


def styled_verdict(word: str) -> Text:
    return plain(word, _STYLES.get(word, "bold yellow"))


def print_run(run: Run, max_cases: int = MAX_CASES_SHOWN) -> None:
    out = console()
    print_rules(run)
    _print_agreement(out, run)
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


def _print_agreement(out: Console, run: Run) -> None:
    if rows := agreement_rows(run, only_misses=True):
        table = _headed("Actions as approved", "Candidate", "Baseline")
        for row in rows:
            table.add_row(*map(plain, (row.name, row.candidate, row.baseline)))
        out.print()
        print_block(table)


def _print_calls(rows: list[CallRow]) -> None:
    table = _headed("Approved", "New", "")
    for row in rows:
        table.add_row(_marked(row.approved), _marked(row.new), plain(row.status, "red"))
    print_block(Padding.indent(table, 2))


def _headed(*headings: str) -> Table:
    table = Table.grid(padding=(0, 2))
    for heading in headings:
        table.add_column(overflow="fold", no_wrap=not heading)
    table.add_row(*(plain(heading, "dim") for heading in headings))
    return table


def _marked(segments: list[Segment]) -> Text:
    return Text.assemble(*(plain(as_line([each]), "bold" if each[1] else "") for each in segments))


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
        if case.calls:
            _print_calls(shown.calls(_CALL_WIDTH, _MAX_CALLS_SHOWN))
    if len(cases) > max_cases:
        more = f"… and {len(cases) - max_cases} more: goldtrace runs show {run.id}"
        out.print(plain(more), soft_wrap=True)
