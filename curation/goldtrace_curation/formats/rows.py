"""What every format shares: limits, column mapping, and turning rows into cases."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError, TooLargeError, describe_invalid

MAX_FILE_BYTES = 512 * 2**20
MAX_NESTING = 100

# A field of a case: the key or header that holds it in the file.
Columns = Mapping[str, str]


class Row(NamedTuple):
    where: str  # such as "line 7"
    value: Any


@dataclass(frozen=True)
class CaseFile:
    cases: list[Case]
    notes: list[str]  # what could not be carried over as it was


def read_limited(path: Path) -> bytes:
    try:
        check_size(path.stat().st_size, str(path))
        return path.read_bytes()
    except OSError as error:
        raise GoldtraceError(f"Cannot read the dataset file {path}: {error.strerror}.") from error


def check_size(size: int, source: str) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLargeError(
            f"{source} is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB. Split it."
        )


def too_deep(where: str) -> TooLargeError:
    return TooLargeError(f"{where}: nested deeper than the limit of {MAX_NESTING} levels.")


def check_nesting(value: Any, where: str) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [
            child
            for container in containers
            for child in (container.values() if isinstance(container, dict) else container)
        ]
    raise too_deep(where)


def build_cases(rows: Iterable[Row], source: str, columns: Columns | None = None) -> CaseFile:
    mapping = _Mapping(columns or {})
    cases = []
    first_seen: dict[str, str] = {}
    for row in rows:
        case = _to_case(row.value, mapping, f"{source}, {row.where}")
        if case.id in first_seen:
            raise GoldtraceError(
                f"{source}, {row.where}: the id {case.id!r} is also on {first_seen[case.id]}. "
                "Remove one, or give each its own id (with none, a case is known by its input)."
            )
        first_seen[case.id] = row.where
        cases.append(case)
    return CaseFile(cases, mapping.notes(source) if cases else [])


class _Mapping:
    def __init__(self, columns: Columns) -> None:
        for field in columns:
            if field not in Case.model_fields:
                raise GoldtraceError(
                    f"A case has no field {field!r}. Choose from: {', '.join(Case.model_fields)}."
                )
        self._columns = columns
        self._found: set[str] = set()
        self._spare: dict[str, None] = {}

    def apply(self, row: dict[str, Any]) -> dict[str, Any]:
        if not self._columns:
            return row
        fields = {field: row[key] for field, key in self._columns.items() if key in row}
        self._found.update(fields)
        spare = {}
        for key, value in row.items():
            if key in self._columns.values():
                continue
            if key in Case.model_fields and key not in self._columns:
                fields[key] = value
            else:
                spare[key] = value
        if spare and isinstance(metadata := fields.get("metadata", {}), dict):
            fields["metadata"] = spare | metadata
            self._spare.update(dict.fromkeys(spare))
        return fields

    def notes(self, source: str) -> list[str]:
        for field, key in self._columns.items():
            if field not in self._found:
                raise GoldtraceError(f"{source} has no column {key!r} to use as {field}.")
        if not self._spare:
            return []
        return [f"Kept as metadata, which no evaluator checks: {', '.join(self._spare)}."]


def _to_case(value: Any, mapping: _Mapping, where: str) -> Case:
    if not isinstance(value, dict):
        raise GoldtraceError(f'{where}: a case must be an object, such as {{"input": "Hello"}}.')
    fields = mapping.apply(value)
    if "input" not in fields:
        raise GoldtraceError(
            f"{where}: no input among the keys {', '.join(value) or '(none)'}. "
            "Rename one, or say which holds the input (--column input=KEY)."
        )
    if type(fields.get("id")) is int:
        fields["id"] = str(fields["id"])
    try:
        return Case.model_validate(fields)
    except ValidationError as error:
        raise GoldtraceError(f"{where}: {describe_invalid(error)}.") from error
