"""Options and arguments that several commands share."""

import getpass
import json
import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

LISTED = 50


def together(*options: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def setting(flag: str, *names: str, **details: Any) -> Decorator:
    """An option that is also a GOLDTRACE_* variable. What one command is to do is no setting."""
    variable = "GOLDTRACE_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_envvar=True, **details)


def limit_option(meaning: str, default: int | None = None) -> Decorator:
    return click.option(
        "--limit",
        type=click.IntRange(1, 1_000_000),
        default=default,
        show_default=default is not None,
        metavar="N",
        help=meaning,
    )


def trace_id(text: str) -> str:
    if not (text := text.strip()).isalnum():
        raise click.BadParameter("a trace's id is made of hex digits.")
    return text


def user_name() -> str:
    with suppress(OSError):
        git = subprocess.run(["git", "config", "user.name"], capture_output=True, check=False)
        if name := git.stdout.decode(errors="replace").strip():
            return name
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"


def read_expected(text: str) -> Any:
    """JSON, or else plain text. What only looks like JSON is far more often a slip in quoting."""
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError) as error:
        if text.lstrip().startswith(("{", "[")) or looks_like_broken_json(text):
            raise click.BadParameter(
                f"this is not valid JSON ({error}). To mean it as text, put it in double quotes."
            ) from error
        return text


def looks_like_broken_json(text: str) -> bool:
    """True for text that opens or closes like JSON, and is not."""
    if not re.match(r"""\s*(\{\s*["']|\[\s*["{\[]|"[^"\n]*"\s*:.*[}\]]\s*$)""", text, re.DOTALL):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return True
    return False


def read_actions(text: str) -> list[Any]:
    """Takes one action, or a list of them. The server checks their fields."""
    actions = read_expected(text)
    if not isinstance(actions, dict | list):
        raise click.BadParameter(
            """write [{"name": "refund", "arguments": {"amount": 41.5}}], or [] for no writes."""
        )
    return actions if isinstance(actions, list) else [actions]


output_option = click.option(
    "-o",
    "--output",
    type=click.File("wb"),
    default="-",
    metavar="FILE",
    help="The file to write.  [default: standard output]",
)
note_option = click.option("--note", help="Why, for other reviewers.")
reviewer_option = setting(
    "--reviewer",
    default=user_name,
    metavar="NAME",
    help="Your name.  [default: git's user name, else the system's]",
)
expected_option = click.option(
    "--expected",
    type=read_expected,
    metavar="JSON|TEXT",
    help="The output that would have been right.",
)
actions_option = click.option(
    "--expected-actions",
    type=read_actions,
    metavar="JSON",
    help="""The right writes: [{"name": …, "arguments": …}], or [] for none.""",
)
behavior_option = click.option(
    "--expected-behavior",
    metavar="TEXT",
    help="What a good answer does, in words, for a judge to check.",
)
