"""Rows into cases, all or nothing."""

from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from goldtrace_curation.formats.mapping import ColumnMap
from goldtrace_curation.formats.rows import Columns, Notes, Row
from goldtrace_schemas.case import CASE_FORMAT, Case
from goldtrace_schemas.errors import GoldtraceError, describe_invalid, refuse_newer
from goldtrace_schemas.sharing import SHARED_KEY
from goldtrace_schemas.turns import resolve_turns


def build_cases(rows: Iterable[Row], columns: Columns, notes: Notes) -> list[Case]:
    mapping = ColumnMap(columns, notes)
    cases = []
    first_seen: dict[str, str] = {}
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
            raise row.mistake(
                f"the id {case.id!r} is also on {first_seen[case.id]}. "
                "Remove one, or give each its own id (with none, a case is known by its input)."
            )
        first_seen[case.id] = row.where
        cases.append(case)
    if row:
        mapping.require_all_seen(row.source, row)
        try:
            resolve_turns(cases)
        except GoldtraceError as error:
            raise GoldtraceError(f"{row.source}: {error}") from None
    return cases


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
        raise row.mistake(f"{describe_invalid(error)}.") from error
