"""`goldtrace dead-letters`"""

import click

from goldtrace.client import connect
from goldtrace_cli.output import json_option, local_time, note, print_json, print_table


@click.group("dead-letters")
def dead_letters() -> None:
    """List and retry events that could not be read."""


@dead_letters.command("list")
@json_option
def list_letters(as_json: bool) -> None:
    """Show each event that a projector set aside, and why."""
    with connect() as client:
        letters = client.operations.dead_letters()
    if as_json:
        print_json(letters)
    elif letters:
        print_table(
            ["Id", "Stream", "Set aside", "Bytes", "Reason"],
            [
                [
                    each.id,
                    each.stream,
                    local_time(each.at),
                    f"{each.bytes:,}",
                    each.reason,
                ]
                for each in letters
            ],
        )
    else:
        note("There are no dead letters.")


@dead_letters.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@json_option
def retry(ids: tuple[str, ...], as_json: bool) -> None:
    """Project these events, or all, again; for example after an upgrade.

    Those that still cannot be read are kept, and the exit code is then 1.
    """
    with connect() as client:
        result = client.operations.retry_dead_letters(ids)
    unreadable = result.still_unreadable
    if as_json:
        print_json(result)
    else:
        click.echo(f"Projected {len(result.projected):,}; {len(unreadable):,} still unreadable.")
        for letter_id, reason in unreadable.items():
            note(f"{letter_id}: {reason}")
    if unreadable:
        raise SystemExit(1)


@dead_letters.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@json_option
def discard(ids: tuple[str, ...], as_json: bool) -> None:
    """Delete these events for good."""
    with connect() as client:
        discarded = client.operations.discard_dead_letters(ids)
    if as_json:
        print_json({"discarded": discarded})
    else:
        click.echo(f"Discarded {len(discarded):,}.")
