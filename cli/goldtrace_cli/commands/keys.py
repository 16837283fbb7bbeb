"""`goldtrace keys`"""

import re

import click

from goldtrace.client import connect
from goldtrace_cli.options import setting
from goldtrace_cli.output import json_option, local_time, note, print_json, print_table

_ID_OR_KEY = re.compile(r"(?:sk-gt-)?([0-9a-f]{8})(?:-\w*)?")


@click.group()
def keys() -> None:
    """Make and revoke API keys.

    Run these in the server's GOLDTRACE_HOME, or with its GOLDTRACE_KAFKA and GOLDTRACE_CLICKHOUSE.
    The server may be running or not.
    """


@keys.command()
@setting(
    "--project",
    metavar="NAME",
    default="default",
    show_default=True,
    help="The only project that the key reaches. A new name starts a new project.",
)
@click.option(
    "--scope",
    "scopes",
    type=click.Choice(["ingest", "read", "write"], case_sensitive=False),
    multiple=True,
    required=True,
    help="ingest sends traces; read sees data; write sees and changes it. Repeatable.",
)
@click.option("--name", help="Whose it is, or what it is for.")
@json_option
def create(project: str, scopes: tuple[str, ...], name: str | None, as_json: bool) -> None:
    """Make a key, and print it this once.

    From the first key on, every app and browser needs one, for good.
    """
    with connect() as client:
        made = client.keys.create(project, scopes, name)
    if as_json:
        print_json(made)
    else:
        click.echo(made.key)
    note(
        f"Made the key {made.id} for the project {made.project} "
        f"({', '.join(made.scopes)}). It cannot be shown again."
    )
    if made.first:
        note("Keys are now on: apps need one in GOLDTRACE_API_KEY, and browsers sign in with one.")


@keys.command("list")
@click.option("--project", metavar="NAME", help="Only this project's keys.")
@json_option
def list_keys(project: str | None, as_json: bool) -> None:
    """Show every key's id, project and scopes."""
    with connect() as client:
        every = client.keys.list()
    found = [key for key in every if not project or key.project == project.lower()]
    if as_json:
        print_json(found)
    elif found:
        print_table(
            ["Id", "Name", "Project", "Scopes", "Made", "Revoked"],
            [
                [key.id, key.name or "", key.project, ", ".join(key.scopes)]
                + [local_time(at) if at else "" for at in (key.created_at, key.revoked_at)]
                for key in found
            ],
        )
    elif every:
        note(f"The project {project} has no keys.")
    else:
        note("There are no keys, so any program on this machine may use the server.")


@keys.command()
@click.argument("key")
@json_option
def revoke(key: str, as_json: bool) -> None:
    """End a KEY, given by its id or whole, and sign out the browsers that used it."""
    found = _ID_OR_KEY.fullmatch(key.strip().lower())
    if not found:
        raise click.BadParameter("give an id from `goldtrace keys list`, or a whole key.")
    with connect() as client:
        revoked = client.keys.revoke(found[1])
    if as_json:
        print_json(revoked)
    else:
        click.echo(f"Revoked the key {revoked.id} of the project {revoked.project}.")
