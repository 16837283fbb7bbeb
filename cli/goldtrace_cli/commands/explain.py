"""`goldtrace explain`."""

from pathlib import Path

import click

from goldtrace_cli.output import json_option, print_json, print_lines, say
from goldtrace_cli.progress import LineProgress
from goldtrace_cli.suite_options import max_cost_option, pace_options, suite_option
from goldtrace_replay.explaining import explain as explaining
from goldtrace_replay.explaining.report import Explanation
from goldtrace_replay.reports import write_report
from goldtrace_replay.reports.markdown import render_markdown

_DIFF_STYLES = {"+": "green", "-": "red"}


class _CallCount(LineProgress):
    def line(self) -> str:
        """A search does not know its total."""
        return f"{self.done:,} calls so far."


@click.command()
@click.argument("reference", metavar="[RUN]", required=False)
@suite_option
@click.option("--since", metavar="REF", help="The commit that worked; default: the baseline's.")
@pace_options
@max_cost_option("Stop after this many US dollars.")
@click.option("--dry-run", is_flag=True, help="Show the estimate, and run nothing.")
@click.option(
    "--markdown",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the run's report as Markdown, with the answer.",
)
@json_option
def explain(
    reference: str | None,
    suite_path: Path,
    since: str | None,
    dry_run: bool,
    markdown: Path | None,
    as_json: bool,
    **overrides: object,
) -> None:
    """Find which of the changes since the baseline broke which cases.

    RUN is an id, its start or a run's file; by default, the latest run that did not pass. The
    broken cases run on parts of the change, in temporary checkouts. It exits with 0 whatever it
    finds.
    """
    run = explaining.run_to_explain(reference)
    answer = explaining.explain(
        run, suite_path, overrides, since=since, dry_run=dry_run, progress=_CallCount()
    )
    if as_json:
        print_json(answer.to_json())
    elif dry_run and answer.estimate:
        print_lines([str(answer.estimate), *answer.notes])
    else:
        _print_answer(answer)
    if markdown and not dry_run:
        write_report(markdown, render_markdown(run) + answer.to_markdown())


def _print_answer(answer: Explanation) -> None:
    for paragraph in answer.paragraphs():
        say(paragraph.text, "bold" if paragraph.diff else "")
        for line in paragraph.diff.splitlines():
            say(f"  {line}", _DIFF_STYLES.get(line[:1], "dim"))
        say("")
    say(answer.summary())
