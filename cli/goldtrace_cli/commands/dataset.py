"""`goldtrace dataset`"""

import sys
from pathlib import Path
from typing import IO, Any

import click

from goldtrace.client import connect
from goldtrace_cli import dataset_tables
from goldtrace_cli.options import (
    LISTED,
    actions_option,
    behavior_option,
    expected_option,
    limit_option,
    output_option,
    reviewer_option,
)
from goldtrace_cli.output import json_option, note, print_json
from goldtrace_cli.turns import conversation_turns
from goldtrace_curation.formats import WRITERS, read_cases, write_cases
from goldtrace_curation.reference import Reference, parse_name, parse_reference
from goldtrace_curation.source import load_stored
from goldtrace_schemas.api.datasets import DatasetChange

_MOST_STEPS = 10_000

_name = click.argument("name", type=parse_name)
_reference = click.argument("reference", metavar="NAME[@N]", type=parse_reference)
_limit = limit_option("The most cases to show.  [default: 50; with --json, all]")


@click.group()
def dataset() -> None:
    """Keep golden cases in versions that never change. NAME is the newest; NAME@3 is fixed."""


@dataset.command()
@_name
@click.option(
    "--workflow",
    "workflows",
    metavar="NAME",
    multiple=True,
    help="Take this workflow's traces; '*' takes all. Repeatable, and remembered.",
)
@click.option("--tag", help="Take only traces or reviews with this tag. Remembered; '' forgets it.")
@click.option("--conversation", metavar="ID", help="Consider only its turns, this once.")
@click.option("--dry-run", is_flag=True, help="Show what would happen and why, and stop.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@reviewer_option
@json_option
def promote(
    name: str,
    conversation: str | None,
    dry_run: bool,
    yes: bool,
    reviewer: str,
    as_json: bool,
    **filters: Any,
) -> None:
    """Put approved and corrected traces in the next version.

    In a terminal it first shows what will be added, changed, removed and left out, and asks.
    """
    if conversation is not None:
        filters["trace_ids"] = conversation_turns(conversation)
    asks = sys.stdin.isatty() and sys.stdout.isatty() and not (yes or as_json)
    if dry_run or asks:
        with connect() as client:
            limit = _MOST_STEPS if as_json else LISTED
            preview = client.datasets.preview_promotion(name, limit=limit, **filters)
        (print_json if as_json else dataset_tables.print_preview)(preview)
        if dry_run:
            return
        if preview.makes_version:
            click.confirm(f"Make {name}@{preview.version + 1}?", default=True, abort=True)
        filters["plan"] = preview.plan
    with connect() as client:
        change = client.datasets.promote(name, author=reviewer, **filters)
    _announce(change, as_json)


def _column(text: str) -> tuple[str, str]:
    field, separator, header = text.partition("=")
    if not separator:
        raise click.BadParameter(f"write FIELD=HEADER, such as input=question, not {text!r}.")
    return field.strip(), header


@dataset.command("import")
@_name
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--column",
    "columns",
    type=_column,
    multiple=True,
    metavar="FIELD=HEADER",
    help="Which column holds a field, such as input=question. Repeatable.",
)
@click.option("--replace", is_flag=True, help="Also remove the cases that the file lacks.")
@reviewer_option
@json_option
def import_cases(
    name: str,
    file: Path,
    columns: list[tuple[str, str]],
    replace: bool,
    reviewer: str,
    as_json: bool,
) -> None:
    """Add a file's cases, and update those with the same id. All or nothing."""
    read = read_cases(file, dict(columns) or None)
    with connect() as client:
        lines = write_cases(read.cases)
        change = client.datasets.import_lines(name, lines, replace=replace, author=reviewer)
    change.warnings[:0] = read.notes
    _print_change(change, as_json)


@dataset.command()
@_reference
@click.option(
    "--format",
    "file_format",
    type=click.Choice(list(WRITERS)),
    default="jsonl",
    show_default=True,
    help="The file's format.",
)
@output_option
def export(reference: Reference, file_format: str, output: IO[bytes]) -> None:
    """Export a version's cases as a file that a suite or `import` reads."""
    loaded = load_stored(reference)
    output.write(write_cases(loaded.cases, file_format))
    for line in loaded.notes:
        note(line)


@dataset.command("list")
@click.argument("name", type=parse_name, required=False)
@json_option
def list_datasets(name: str | None, as_json: bool) -> None:
    """List the datasets, or the versions of one."""
    with connect() as client:
        versions = client.datasets.versions(name) if name else client.datasets.list()
    (print_json if as_json else dataset_tables.print_versions)(versions)


@dataset.command()
@_reference
@_limit
@json_option
def show(reference: Reference, limit: int | None, as_json: bool) -> None:
    """Show a version's cases, and the kinds of recent traffic that it lacks."""
    with connect() as client:
        version = client.datasets.get(str(reference))
        fixed = f"{version.name}@{version.version}"
        items = client.datasets.cases(fixed, _shown(limit, as_json))
        coverage = client.datasets.coverage(fixed)
    if as_json:
        print_json(version.model_dump(mode="json") | {"items": items, "coverage": coverage})
    else:
        dataset_tables.print_version(version, items)
        dataset_tables.print_coverage(coverage)


@dataset.command()
@_reference
@click.argument("later", metavar="[NAME[@M]]", type=parse_reference, required=False)
@_limit
@json_option
def diff(reference: Reference, later: Reference | None, limit: int | None, as_json: bool) -> None:
    """Show what changed from one version to another, or what one version changed."""
    with connect() as client:
        against = str(reference) if later else None
        found = client.datasets.diff(str(later or reference), against, _shown(limit, as_json))
    (print_json if as_json else dataset_tables.print_diff)(found)


@dataset.command()
@_reference
@click.argument("case_id", metavar="CASE")
@expected_option
@actions_option
@behavior_option
@click.option("--tag", "tags", multiple=True, help="Replaces the case's tags. Repeatable.")
@click.option("--critical/--not-critical", default=None, help="Whether the case is critical.")
@reviewer_option
@json_option
def edit(reference: Reference, case_id: str, reviewer: str, as_json: bool, **given: Any) -> None:
    """Change one case, in a new version.

    With NAME@N, it refuses to overwrite a change that was made after version N.
    """
    changes = {field: value for field, value in given.items() if value not in (None, ())}
    if not changes:
        raise click.UsageError(
            "Give --expected, --expected-actions, --expected-behavior, --tag or --critical."
        )
    with connect() as client:
        change = client.datasets.edit(
            reference.name, case_id, changes, version=reference.version, author=reviewer
        )
    _announce(change, as_json)


@dataset.command()
@_name
@click.argument("case_ids", metavar="CASE...", nargs=-1, required=True)
@reviewer_option
@json_option
def remove(name: str, case_ids: list[str], reviewer: str, as_json: bool) -> None:
    """Leave cases out of a new version. Promotion does not bring them back."""
    with connect() as client:
        change = client.datasets.remove(name, case_ids, author=reviewer)
    _announce(change, as_json)


def _shown(limit: int | None, as_json: bool) -> int | None:
    return LISTED if limit is None and not as_json else limit


def _announce(change: DatasetChange, as_json: bool) -> None:
    _print_change(change, as_json)
    if change.created and not as_json:
        from goldtrace_cli.next_steps import after_new_version

        if advice := after_new_version(change.name, change.version):
            note(advice)


def _print_change(change: DatasetChange, as_json: bool) -> None:
    (print_json if as_json else dataset_tables.print_change)(change)
    for warning in change.warnings:
        note(warning)
