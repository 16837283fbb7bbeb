"""Telling which tool wrote a file, by the keys of its first rows."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import chain, islice
from typing import Any

from goldtrace_curation.formats import tools
from goldtrace_curation.formats.documents import ParsedFile
from goldtrace_curation.formats.rows import Columns, Notes, Row, bare
from goldtrace_curation.formats.tools import Converter, Shape, openai_evals
from goldtrace_schemas.errors import GoldtraceError

# Modules of `tools`. The first that recognises a file converts it.
_CONVERTERS = ("langfuse", "openai_evals", "fine_tuning", "inspect_ai", "langsmith")

_ROWS_SAMPLED = 20
_LIST_KEYS = ("cases", "examples", "data", "items", "rows", "samples", "tests")
_PROMPTFOO_CONFIG = {"defaultTest", "scenarios", "prompts", "providers"}
_PROMPTFOO_TEST = {"vars", "assert"}


def recognize(
    document: ParsedFile, entry: str | None, columns: Columns, notes: Notes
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
    document: ParsedFile, whole: dict[str, Any], columns: Columns, notes: Notes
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
    rest: Iterator[Row], document: ParsedFile, columns: Columns, notes: Notes
) -> Iterable[Row]:
    first = list(islice(rest, _ROWS_SAMPLED))
    rows: Iterable[Row] = chain(first, rest)
    keys = {key.lower() for row in first for key in row.headers or row.require_object().value}
    shape = Shape(keys, bool(first and first[0].headers), columns)
    has_assertion_column = shape.is_table and any(key.startswith("__expected") for key in keys)
    is_test = keys & _PROMPTFOO_TEST and not shape.is_table and not shape.has_input
    if has_assertion_column or is_test:
        from goldtrace_curation.formats.tools import promptfoo

        return promptfoo.from_tests(rows, document, notes)
    if shape.is_table:
        from goldtrace_curation.formats import cells

        rows = cells.typed(rows, notes, columns)
    for name in _CONVERTERS:
        converter: Converter = import_module(f"{tools.__name__}.{name}")
        if converter.recognizes(shape):
            return converter.convert(rows, shape, notes)
    return rows
