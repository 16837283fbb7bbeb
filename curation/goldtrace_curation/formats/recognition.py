"""Whose file it is, judged by its keys. A converter is imported only for a file that needs it."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from goldtrace_curation.formats.documents import CaseFile
from goldtrace_curation.formats.rows import Columns, Notes, Row, bare
from goldtrace_curation.formats.tools import datasets, openai_evals
from goldtrace_schemas.errors import GoldtraceError

_ROWS_SAMPLED = 20
_LIST_KEYS = ("cases", "examples", "data", "items", "rows", "samples", "tests")
_PROMPTFOO_CONFIG = {"defaultTest", "scenarios", "prompts", "providers"}
_PROMPTFOO_TEST = {"vars", "assert"}
_LANGFUSE = {"datasetid", "datasetname", "sourcetraceid"}


def recognize(
    document: CaseFile, entry: str | None, columns: Columns, notes: Notes
) -> Iterable[Row]:
    whole = document.whole
    if whole and "input" not in whole and openai_evals.is_registry(whole):
        return openai_evals.from_registry(whole, document.path, entry, notes)
    if entry is not None:
        raise GoldtraceError(
            f"{document.path} is not an OpenAI Evals registry file, so #{entry} names nothing."
        )
    if whole and _is_promptfoo_config(whole):
        from goldtrace_curation.formats.tools import promptfoo

        return promptfoo.from_config(document, notes)
    rows = document.rows if whole is None else _unwrapped(document, whole, columns, notes)
    return _converted(iter(rows), document, columns, notes)


def _is_promptfoo_config(whole: dict[str, Any]) -> bool:
    if whole.keys() & _PROMPTFOO_CONFIG:
        return "input" not in whole
    tests = whole.get("tests", [])
    return any(
        isinstance(test, str) or (isinstance(test, dict) and test.keys() & _PROMPTFOO_TEST)
        for test in (tests if isinstance(tests, list) else [tests])
    )


def _unwrapped(
    document: CaseFile, whole: dict[str, Any], columns: Columns, notes: Notes
) -> Iterable[Row]:
    """An object holds a list of cases, or else is one."""
    lists = [key for key in whole if bare(key) in _LIST_KEYS and isinstance(whole[key], list)]
    if len(lists) != 1 or {"input", "inputs", *map(bare, columns.values())} & {*map(bare, whole)}:
        return document.rows_of([whole])
    (key,) = lists
    match whole:
        case {"meta": {"totalItems": int(total)}} if total > len(whole[key]):
            notes.add(f"This is one page, with {len(whole[key])} of {total} items. Export them all")
    if others := [other for other in whole if other != key]:
        notes.add(f"Only `{key}` was read, and not: {', '.join(others)}")
    return document.rows_of(whole[key], key)


def _converted(
    rest: Iterator[Row], document: CaseFile, columns: Columns, notes: Notes
) -> Iterable[Row]:
    first = list(islice(rest, _ROWS_SAMPLED))
    rows: Iterable[Row] = chain(first, rest)
    keys = {key.lower() for row in first for key in row.headers or row.require_object().value}
    names = set(map(bare, keys))
    is_table = bool(first and first[0].headers)
    has_input = any(name.partition(".")[0].partition(":")[0] == "input" for name in names)
    has_assertion_column = is_table and any(key.startswith("__expected") for key in keys)
    if has_assertion_column or (keys & _PROMPTFOO_TEST and not is_table and not has_input):
        from goldtrace_curation.formats.tools import promptfoo

        return promptfoo.from_tests(rows, document, notes)
    if is_table:
        from goldtrace_curation.formats import table

        rows = table.typed(rows, notes, columns)
    if has_input:
        if names & _LANGFUSE or names >= {"status", "expectedoutput"}:
            return datasets.from_langfuse(rows, notes)
        return openai_evals.from_samples(rows, notes) if "ideal" in names else rows
    if "inputs" in keys or (is_table and any(key.startswith("input_") for key in keys)):
        if not columns:
            notes.add(
                "Read as LangSmith examples, whose inputs and outputs are objects. For one "
                "key's value, map a column: input=inputs.KEY, or input=input_KEY in a table"
            )
        return datasets.from_langsmith(rows, notes)
    return datasets.from_fine_tuning(rows, notes) if "messages" in keys and not columns else rows
