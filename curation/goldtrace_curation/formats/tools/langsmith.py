"""LangSmith's dataset exports, and its runs taken as examples."""

from collections.abc import Iterable, Iterator
from typing import Any

from goldtrace_curation.formats.rows import Notes, Row, bare
from goldtrace_curation.formats.tools import BOOKKEEPING, Shape, as_metadata
from goldtrace_curation.formats.tools.checks import lost

_RUN_KEYS = {"id", "runid", "inputs", "outputs", "tags", "traceid", "name"}


def recognizes(shape: Shape) -> bool:
    has_columns = shape.is_table and any(key.startswith("input_") for key in shape.keys)
    return not shape.has_input and ("inputs" in shape.keys or has_columns)


def convert(rows: Iterable[Row], shape: Shape, notes: Notes) -> Iterator[Row]:
    if not shape.columns:
        notes.add(
            "Read as LangSmith examples, whose inputs and outputs are objects. For one "
            "key's value, map a column: input=inputs.KEY, or input=input_KEY in a table"
        )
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
        metadata = as_metadata(record.pop("metadata", None))
        splits = record.pop("split", None) or metadata.get("dataset_split") or []
        fields: dict[str, Any] = {"metadata": metadata}
        if splits:
            fields["tags"] = splits if isinstance(splits, list) else [splits]
        if record.pop("attachment_urls", None) or record.pop("attachments", None):
            fields["checks"] = [lost("LangSmith attachments", row, notes)]
        for key, value in record.items():
            if key == "inputs":
                fields["input"] = value
            elif value is None or bare(key) in BOOKKEEPING or (key == "outputs" and not value):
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
