"""Langfuse's dataset exports."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from goldtrace_curation.formats.jsonl import parse_json
from goldtrace_curation.formats.rows import Notes, Row, bare
from goldtrace_curation.formats.tools import BOOKKEEPING, Shape, as_metadata
from goldtrace_curation.formats.tools.checks import lost

_LANGFUSE_MEDIA = "@@@langfuseMedia:"
_LANGFUSE_ORIGIN = {"sourcetraceid", "sourceobservationid", "datasetname"}


def recognizes(shape: Shape) -> bool:
    is_marked = bool(shape.names & {"datasetid", "datasetname", "sourcetraceid"})
    return shape.has_input and (is_marked or shape.names >= {"status", "expectedoutput"})


def convert(rows: Iterable[Row], shape: Shape, notes: Notes) -> Iterator[Row]:
    for row in rows:
        fields: dict[str, Any] = {}
        metadata: dict[str, Any] = {}
        for key, value in row.require_object().value.items():
            name = bare(key)
            if name == "metadata":
                metadata |= as_metadata(_decoded_again(value, row))
            elif name in _LANGFUSE_ORIGIN and value:
                metadata[key] = value
            elif value is not None and name not in BOOKKEEPING:
                fields[name if name in ("status", "input") else key] = _decoded_again(value, row)
        if (status := str(fields.pop("status", "ACTIVE")).strip().upper()) != "ACTIVE":
            if status != "ARCHIVED":
                raise row.mistake(f"the status {status!r} is neither ACTIVE nor ARCHIVED.")
            notes.add("Left out, being archived in Langfuse", row.where)
            continue
        if _LANGFUSE_MEDIA in json.dumps(fields):
            fields["checks"] = [
                lost("Langfuse media, of which only the marker is here", row, notes)
            ]
        yield row._replace(converted=fields | {"metadata": metadata})


def _decoded_again(value: Any, row: Row) -> Any:
    """Older CSV exports encode an object's JSON a second time."""
    if row.headers and isinstance(value, str) and value.startswith(('"{', '"[')):
        with suppress(ValueError, RecursionError):
            value = parse_json(json.loads(value), f"{row.source}, {row.where}")
    return value
