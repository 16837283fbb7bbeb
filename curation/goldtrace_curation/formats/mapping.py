"""Which key or column of a row holds each field of a case."""

import difflib
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from goldtrace_curation.formats.rows import Columns, Notes, Row, bare
from goldtrace_schemas.case import RELEVANT_IDS, Case
from goldtrace_schemas.errors import GoldtraceError

_FIELDS = frozenset(Case.model_fields)
_SPELLINGS = {bare(field): field for field in _FIELDS} | {
    "expectedbehaviour": "expected_behavior",
    "expectedoutput": "expected",
}
_MADE_OF_PARTS = ("input", "expected", "metadata")
_ABSENT: Any = object()

Target = tuple[str, str | None]  # a field, and the key within it


@lru_cache(maxsize=1024)
def target_of(name: str) -> Target | None:
    """`Expected Behavior` names a field, and `input.locale` a part of one."""
    head, dot, part = name.strip().partition(".")
    field = _SPELLINGS.get(bare(head))
    if field is None or (dot and (field not in _MADE_OF_PARTS or not part)):
        return None
    return field, part or None


class ColumnMap:
    def __init__(self, columns: Columns, notes: Notes) -> None:
        self._sources = {_chosen_target(name): source for name, source in columns.items()}
        self._chosen = {field for field, _ in self._sources}
        for field, part in self._sources:
            if part and (field, None) in self._sources:
                raise GoldtraceError(f"Choose a column for {field} or for its parts, not both.")
        self._unseen = dict(self._sources)
        self._notes = notes

    def fields_of(self, row: Row) -> dict[str, Any]:
        given: dict[str, Any] = row.value if row.converted is None else row.converted
        if not self._sources and not row.headers and given.keys() <= _FIELDS:
            return given
        fields: dict[str, Any] = {}
        used = set()
        for target, source in self._sources.items():
            key, value = _look_up(row, source)
            used.add(key)
            if key is not None:
                self._unseen.pop(target, None)
                _put(fields, target, value, row)
        spare = {}
        for key, value in self._entries(row, given):
            named = target_of(key)
            if named and named[0] == "conversation" and not _has_turns(row):
                named = None
            if named and named[0] not in self._chosen and (row.converted or key not in used):
                _put(fields, named, value, row)
            elif key not in used and value is not _ABSENT and not (named and row.converted):
                spare[key] = value
        self._keep(spare, fields, row)
        return fields

    def require_all_seen(self, source: str, row: Row) -> None:
        for (field, _), name in self._unseen.items():
            raise GoldtraceError(
                f"{source} has no column {name!r} to use as {field}. "
                f"It has: {', '.join(row.headers or row.value)}."
            )

    def _entries(self, row: Row, given: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        names = row.headers if row.headers and row.converted is None else given
        return ((name, given.get(name, _ABSENT)) for name in names)

    def _keep(self, spare: dict[str, Any], fields: dict[str, Any], row: Row) -> None:
        """Goldtrace's own JSON has no spare keys, so there one is a mistake."""
        if not spare or "input" not in fields:
            return
        if not (self._sources or row.headers or row.converted):
            fields.update({key: spare.pop(key) for key in list(spare) if key != RELEVANT_IDS})
            if not spare:
                return
        for key in (key for key in spare if key != RELEVANT_IDS):
            if (meant := _misspelt(key)) and meant not in self._chosen and meant not in fields:
                raise row.mistake(
                    f"is {key!r} meant to be {meant}? Rename it, or say what it holds "
                    f"(--column {meant}={key}, or --column metadata.{key}={key})."
                )
            self._notes.add(f"Kept as metadata, which no evaluator checks: {key}")
        if isinstance(metadata := fields.get("metadata", {}), dict):
            fields["metadata"] = spare | metadata


def _has_turns(row: Row) -> bool:
    """In a table or another tool's file, `conversation` alone is the user's own column."""
    if not row.headers:
        return row.converted is None
    return ("earlier_turns", None) in map(target_of, row.headers)


def _chosen_target(name: str) -> Target:
    if target := target_of(name):
        return target
    raise GoldtraceError(
        f"A case has no field {name!r}. Choose from: {', '.join(Case.model_fields)}; "
        "or input.NAME, expected.NAME or metadata.NAME for a part of an object."
    )


@lru_cache(maxsize=1024)
def _misspelt(key: str) -> str | None:
    near = difflib.get_close_matches(bare(key), _SPELLINGS, n=1, cutoff=0.87)
    return _SPELLINGS[near[0]] if near and not target_of(key) else None


def _look_up(row: Row, source: str) -> tuple[str | None, Any]:
    """The row's own spelling of the key, and its value. A dot goes inside an object."""
    if (key := _spelling(source, row.headers or row.value)) is not None:
        return key, row.value.get(key, _ABSENT)
    head, *steps = source.split(".")
    value = row.value.get(key := _spelling(head, row.value), _ABSENT)
    for step in steps:
        value = value.get(step, _ABSENT) if isinstance(value, dict) else _ABSENT
    # The rest of a partly used object is still spare, so its key does not count as used.
    return (None, _ABSENT) if value is _ABSENT else (source, value)


def _spelling(name: str, keys: Any) -> str | None:
    if name in keys:
        return name
    return next((key for key in keys if bare(key) == bare(name)), None)


def _put(fields: dict[str, Any], target: Target, value: Any, row: Row) -> None:
    field, part = target
    if value is _ABSENT:
        if field != "input" or part is None:
            return
        value = ""  # the workflow still needs this argument
    if part is None and field not in fields:
        fields[field] = _from_cell(field, value)
    elif (
        part is not None and isinstance(whole := fields.get(field, {}), dict) and part not in whole
    ):
        fields[field] = whole | {part: value}
    else:
        raise row.mistake(f"two keys or columns give {field}. Keep one.")


def _from_cell(field: str, value: Any) -> Any:
    if field == "tags" and isinstance(value, str):
        return [tag.strip() for tag in value.replace(";", ",").split(",") if tag.strip()]
    if field == "critical" and isinstance(value, str):
        return value.strip() or False
    return _actions(value) if field == "expected_actions" else value


def _actions(value: Any) -> Any:
    """A cell may hold one call, the names of tools, or `none`. Other text is refused later."""
    if isinstance(value, dict):
        return [value]
    if not isinstance(value, str):
        return value
    if value.strip().casefold() == "none":
        return []
    names = [name.strip() for name in re.split(r"[,;\n]", value) if name.strip()]
    return names if names and all(re.fullmatch(r"\w[\w.-]*", name) for name in names) else value
