"""Options that the review and dataset commands share."""

import getpass
import json
import subprocess
from contextlib import suppress
from typing import Any

import click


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
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        if text.lstrip().startswith(("{", "[")):
            raise click.BadParameter(
                f"this is not valid JSON ({error}). To mean it as text, put it in double quotes."
            ) from error
        return text


reviewer_option = click.option(
    "--reviewer",
    envvar="GOLDTRACE_REVIEWER",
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
behavior_option = click.option(
    "--expected-behavior",
    "--behavior",
    metavar="TEXT",
    help="What a good answer does, in words, for a judge to check.",
)
