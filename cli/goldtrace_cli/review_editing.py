"""Asks a reviewer in a terminal for the right output, or the right actions."""

import json
from typing import Any

import click

from goldtrace_cli.options import looks_like_broken_json, read_expected
from goldtrace_cli.output import note, plain
from goldtrace_curation.reviews import recorded_actions
from goldtrace_schemas.case import Action
from goldtrace_schemas.trace import Trace
from goldtrace_schemas.wording import as_text, one_line


def ask(question: str) -> str:
    answer: str = click.prompt(plain(question).plain, default="", show_default=False)
    return answer.strip()


def ask_for_output(output: Any) -> Any:
    if not isinstance(output, dict) or not output:
        return _typed_like(output, ask("Expected output"))
    return _ask_for_fields(output)


def edit_output(output: Any) -> Any:
    text = "" if output is None else as_text(output, indent=2)
    edited = click.edit(text, extension=".txt" if isinstance(output, str) else ".json")
    return output if (edited or "").strip() == text.strip() else _typed_like(output, edited or "")


def ask_for_actions(trace: Trace) -> list[Action]:
    """Goes through the writes that the trace made, and then asks for any that it missed."""
    actions = []
    for done in recorded_actions(trace):
        note(f"{done.name} {one_line(done.arguments, 300)}")
        choice = click.prompt(
            "  Keep, change or drop it", type=click.Choice(["k", "c", "d"]), default="k"
        )
        if choice != "d":
            arguments = _ask_for_fields(done.arguments) if choice == "c" else done.arguments
            actions.append(Action(name=done.name, arguments=arguments))
    while name := ask("A tool that it should have called too (Enter if none)"):
        arguments = click.prompt("  Its arguments, as JSON", value_proc=_read_json)
        actions.append(Action(name=name, arguments=arguments))
    return actions


def _ask_for_fields(fields: Any) -> Any:
    if not isinstance(fields, dict):
        return _typed_like(fields, ask(f"  [{one_line(fields, 60)}]"))
    note("Type the right value of each field; Enter keeps it.")
    return {
        name: _typed_like(value, ask(f"  {one_line(name, 40)} [{one_line(value, 60)}]"))
        for name, value in fields.items()
    }


def _typed_like(value: Any, typed: str) -> Any:
    """Text stays text, even if it looks like a number, and an object or a list stays JSON."""
    if not (typed := typed.strip()):
        return value
    if not isinstance(value, str):
        return _read_json(typed) if isinstance(value, dict | list) else read_expected(typed)
    if looks_like_broken_json(typed):
        click.confirm("That looks like broken JSON. Save it as text anyway?", abort=True)
    return typed


def _read_json(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(
            f"this is not valid JSON ({error}). To mean it as text, put it in double quotes."
        ) from error
