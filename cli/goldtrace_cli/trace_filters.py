"""The options that choose traces, for every command that takes several."""

from typing import Any

import click

from goldtrace_cli.options import together
from goldtrace_cli.time_option import TimeOption

filter_options = together(
    click.option("--workflow", metavar="NAME", help="Only this workflow."),
    click.option("--version", help="Only this version of it."),
    click.option("--user", help="Only this user."),
    click.option("--conversation", help="Only this conversation."),
    click.option("--tag", help="Only traces with this tag."),
    click.option("--model", help="Only traces that called this model."),
    click.option("--errors/--no-errors", default=None, help="Only traces that failed, or did not."),
    click.option(
        "--feedback",
        type=click.Choice(["positive", "negative", "any", "none"], case_sensitive=False),
        help="By the latest feedback; below 0.5 is negative.",
    ),
    click.option(
        "--since",
        type=TimeOption(),
        help="Only those started since: an age (2h, 7d) or a date (2026-03-01 14:00).",
    ),
    click.option(
        "--until",
        type=TimeOption(),
        help="Only those started before. Dates are local unless they name a zone.",
    ),
    click.option("--search", metavar="TEXT", help="Text in any span, in any letter case."),
)


def filters_given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
