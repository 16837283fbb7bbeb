"""Dataset exports of LangSmith and Langfuse, and chat fine-tuning files."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from goldtrace_curation.formats.jsonl import parse_json
from goldtrace_curation.formats.rows import Notes, Row, bare
from goldtrace_curation.formats.tools.checks import lost

_LANGFUSE_MEDIA = "@@@langfuseMedia:"
_LANGFUSE_ORIGIN = {"sourcetraceid", "sourceobservationid", "datasetname"}
# Bookkeeping, which says nothing about a case and would make each new export look changed.
_BOOKKEEPING = {
    *("projectid", "datasetid", "createdat", "updatedat", "modifiedat", "validfrom"),
    *("htmlsourcepath", "mediareferences"),
}
_RUN_KEYS = {"id", "runid", "inputs", "outputs", "tags", "traceid", "name"}


def from_langfuse(rows: Iterable[Row], notes: Notes) -> Iterator[Row]:
    for row in rows:
        fields: dict[str, Any] = {}
        metadata: dict[str, Any] = {}
        for key, value in row.require_object().value.items():
            name = bare(key)
            if name == "metadata":
                metadata |= _as_metadata(_decoded_again(value, row))
            elif name in _LANGFUSE_ORIGIN and value:
                metadata[key] = value
            elif value is not None and name not in _BOOKKEEPING:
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


def _as_metadata(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, dict) else {} if value is None else {"value": value}


def from_langsmith(rows: Iterable[Row], notes: Notes) -> Iterator[Row]:
    for row in rows:
        record = _gathered(row.require_object())
        if "run_type" in record:
            if record.get("parent_run_id") or record.get("error"):
                notes.add("Left out, being a child run or a failed one", row.where)
                continue
            notes.add(
                "These are LangSmith runs: their outputs became the expected ones unreviewed, "
                "and their timings, costs and feedback are left out"
            )
            record = {key: value for key, value in record.items() if bare(key) in _RUN_KEYS}
        metadata = _as_metadata(record.pop("metadata", None))
        splits = record.pop("split", None) or metadata.get("dataset_split") or []
        fields: dict[str, Any] = {"metadata": metadata}
        if splits:
            fields["tags"] = splits if isinstance(splits, list) else [splits]
        if record.pop("attachment_urls", None) or record.pop("attachments", None):
            fields["checks"] = [lost("LangSmith attachments", row, notes)]
        for key, value in record.items():
            if key == "inputs":
                fields["input"] = value
            elif value is None or bare(key) in _BOOKKEEPING or (key == "outputs" and not value):
                continue
            elif key in ("name", "source_run_id", "trace_id"):
                metadata[key] = value
            else:
                fields[{"outputs": "expected", "run_id": "id"}.get(key, key)] = value
        yield row._replace(converted=fields)


def _gathered(row: Row) -> dict[str, Any]:
    """A CSV export has a column for each key of an object: input_question, output_answer."""
    record: dict[str, Any] = {}
    parts: dict[str, dict[str, Any]] = {}
    for key, value in row.value.items():
        prefix, _, name = key.partition("_")
        whole = {"input": "inputs", "output": "outputs", "metadata": "metadata"}.get(prefix.lower())
        if row.headers and whole and name:
            parts.setdefault(whole, {})[name] = value
        else:
            record[key.lower()] = value
    if both := record.keys() & parts.keys():
        raise row.mistake(f"there are columns for {min(both)} and for its keys. Keep one kind.")
    return record | parts


def from_fine_tuning(rows: Iterable[Row], notes: Notes) -> Iterator[Row]:
    for row in rows:
        fields = dict(row.require_object().value)
        match fields.pop("messages", None):
            case [*earlier, {"role": "assistant", **reply}] if earlier:
                calls = reply.get("tool_calls")
                expected = {"tool_calls": calls} if calls else reply.get("content")
                fields |= {"input": earlier, "expected": expected}
            case list(messages):
                fields["input"] = messages
        yield row._replace(converted=fields)
