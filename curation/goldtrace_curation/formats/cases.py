"""Rows into cases, all or nothing."""

from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from goldtrace_curation.formats.mapping import ColumnMap
from goldtrace_curation.formats.rows import Columns, Notes, Row
from goldtrace_curation.formats.turns import resolve_turns
from goldtrace_schemas.canonical import canonical_json
from goldtrace_schemas.case import CASE_FORMAT, Case
from goldtrace_schemas.errors import GoldtraceError, describe_invalid, refuse_newer
from goldtrace_schemas.sharing import SHARED_KEY


def build_cases(rows: Iterable[Row], columns: Columns, notes: Notes) -> list[Case]:
    mapping = ColumnMap(columns, notes)
    cases = []
    first_seen: dict[str, tuple[str, Case]] = {}
    repeats: dict[str, int] = {}
    row = None
    for row in rows:
        own, spelling = (row.require_object(), {}) if columns else _without_format(row)
        fields = mapping.fields_of(own)
        if "input" not in fields:
            mapping.require_all_seen(row.source, row)
        case = _to_case(fields | spelling, row)
        if case.input is None and not row.headers:  # in a table, null is always meant
            notes.add("The input is empty, so the workflow is given null", row.where)
        if case.id in first_seen and row.converted is not None and "id" not in fields:
            # Other tools let tests share an input.
            repeats[case.id] = repeats.get(case.id, 1) + 1
            case.id = f"{case.id}-{repeats[case.id]}"
        if case.id in first_seen:
            _merge_repeat(*first_seen[case.id], case, row, notes)
            continue
        first_seen[case.id] = row.where, case
        cases.append(case)
    if row:
        mapping.require_all_seen(row.source, row)
        try:
            resolve_turns(cases)
        except GoldtraceError as error:
            raise GoldtraceError(f"{row.source}: {error}") from None
    return cases


def _merge_repeat(where: str, first: Case, repeat: Case, row: Row, notes: Notes) -> None:
    """A table of results has each question once for every model or run that answered it."""
    old, new = (case.model_dump(exclude={"metadata"}) for case in (first, repeat))
    if differing := [
        name for name in old if canonical_json(old[name]) != canonical_json(new[name])
    ]:
        raise row.mistake(
            f"the id {repeat.id!r} is also on {where}, with another {differing[0]}. Remove one, "
            "or give each its own id (with none, a case is known by its input). To set an id "
            "column aside, use --column metadata.id=id."
        )
    notes.add("Merged into an identical earlier case", row.where)
    for key in sorted(first.metadata.keys() | repeat.metadata.keys()):
        if first.metadata.get(key) != repeat.metadata.get(key):
            first.metadata = {name: v for name, v in first.metadata.items() if name != key}
            notes.add(f"Left out of merged cases' metadata, since the repeats differ in it: {key}")


def _without_format(row: Row) -> tuple[Row, dict[str, Any]]:
    """Split off the keys that say how a case is spelt.

    Only in Goldtrace's own JSON and YAML is `format` a version; elsewhere it is the user's.
    """
    version = row.require_object().value.get("format")
    if type(version) is not int or version < 1 or row.headers or row.converted is not None:
        return row, {}
    refuse_newer(f"{row.source}, {row.where}: this case", version, CASE_FORMAT)
    own = {key: item for key, item in row.value.items() if key != "format"}
    spelling = {SHARED_KEY: own.pop(SHARED_KEY)} if version > 1 and SHARED_KEY in own else {}
    return row._replace(value=own), spelling


def _to_case(fields: dict[str, Any], row: Row) -> Case:
    if "input" not in fields:
        raise row.mistake(
            f"no input among the {'filled columns' if row.headers else 'keys'} "
            f"{', '.join(row.value) or '(none)'}. "
            "Add one, or say which holds the input (--column input=KEY, or `columns:` in a suite)."
        )
    if type(fields.get("id")) is int:
        fields = fields | {"id": str(fields["id"])}
    if None in fields.values():  # as databases and data frames write what is absent
        fields = {
            key: value for key, value in fields.items() if value is not None or key == "input"
        }
    try:
        return Case.model_validate(fields)
    except ValidationError as error:
        unknown = [key for key in fields if key not in Case.model_fields and key != SHARED_KEY]
        advice = "".join(
            f" If {key} holds the right answer, say so with --column expected={key}, or with "
            "`columns:` in a suite."
            for key in unknown[:1]
            if "expected" not in fields
        )
        raise row.mistake(f"{describe_invalid(error)}.{advice}") from error
