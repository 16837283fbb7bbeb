"""promptfoo's tests: a config, or a file of tests alone. Nothing in them is run or fetched."""

import itertools
import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

from goldtrace_curation.formats.documents import (
    JSON_LINES,
    TABLES,
    WORKBOOKS,
    YAML,
    ParsedFile,
    open_document,
)
from goldtrace_curation.formats.rows import Notes, Row, check_size
from goldtrace_curation.formats.tools import promptfoo_table
from goldtrace_curation.formats.tools.checks import Check, lost, note_lost_case
from goldtrace_curation.formats.tools.promptfoo_assertions import (
    Assertions,
    NotCarriedError,
    render,
)
from goldtrace_curation.formats.tools.promptfoo_files import FILE, References
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.errors import GoldtraceError, TooLargeError

MAX_CASES = 100_000  # lists of values and scenarios multiply

_CONFIG_KEYS = {"tests", "defaultTest", "scenarios", "description", "assertionTemplates", "$schema"}
_TEST_KEYS = {"vars", "assert", "options", "metadata", "description", "threshold"}
_OPTIONS = {"disableVarExpansion", "disableDefaultAsserts"}
# With one of these, the assertions were written for something other than the workflow's output.
_REWRITES = ("transform", "postprocess", "transformVars", "assertScoringFunction")

Test = dict[str, Any]


def from_config(document: ParsedFile, notes: Notes) -> Iterator[Row]:
    config = document.whole or {}
    references = References(document.path, config, notes)
    if unread := [key for key in config if key not in _CONFIG_KEYS]:
        notes.add(f"Not carried over, since a suite says what runs and how: {', '.join(unread)}")
    try:
        default = references.load(config.get("defaultTest") or {})
        rows = list(_listed(config.get("tests"), document, references))
        for scenario in _listed(config.get("scenarios"), document, references):
            rows += _scenario_tests(scenario, document, references)
            _check_count(len(rows), scenario)
    except NotCarriedError as reason:
        raise GoldtraceError(
            f"{document.path}: {reason}. Tests are never generated or downloaded: "
            "save them as YAML, JSON or CSV beside the config, and name that file."
        ) from reason
    if not rows:
        raise GoldtraceError(f"{document.path} has no tests. List them under `tests:`.")
    default = _test(Row(str(document.path), "defaultTest", default), references)
    return _converted(rows, default, references)


def from_tests(rows: Iterable[Row], document: ParsedFile, notes: Notes) -> Iterator[Row]:
    tests = (promptfoo_table.as_test(row) if row.headers else row for row in rows)
    return _converted(tests, {}, References(document.path, {}, notes))


def _listed(entries: Any, document: ParsedFile, references: References) -> Iterator[Row]:
    for row in document.rows_of(entries if isinstance(entries, list) else [entries], "tests"):
        entry = row.value.get("path", row.value) if isinstance(row.value, dict) else row.value
        if not isinstance(entry, str):
            yield from [] if entry is None else [row]
            continue
        for path in references.files(entry, (*YAML, ".json", *JSON_LINES, *TABLES, *WORKBOOKS)):
            included = open_document(path, None, {}, references.notes)
            for test in included.rows_of([included.whole]) if included.whole else included.rows:
                if isinstance(test.value, str) or "tests" in test.require_object().value:
                    raise test.mistake("only the config itself may name other files of tests.")
                test = test._replace(where=f"{test.where} of {path.name}")
                yield promptfoo_table.as_test(test) if test.headers else test


def _scenario_tests(scenario: Row, document: ParsedFile, references: References) -> Iterator[Row]:
    keys = scenario.require_object().value
    tests = list(_listed(keys.get("tests"), document, references))
    settings = list(_listed(keys.get("config"), document, references))
    _check_count(len(settings) * len(tests), scenario)
    for setting in settings or [scenario._replace(value={})]:
        for row in tests or [setting._replace(value={})]:
            yield row._replace(value=_merged(_test(setting, references), _test(row, references)))


def _test(row: Row, references: References) -> Test:
    """The test with its vars and assertions loaded, and its parts of the right kinds."""
    test = {key: value for key, value in row.require_object().value.items() if value is not None}
    for key, kind in {"vars": dict, "options": dict, "metadata": dict, "assert": list}.items():
        value = test.get(key, kind())
        try:
            is_path = isinstance(value, str)
            test[key] = references.load(FILE + value.removeprefix(FILE) if is_path else value)
        except NotCarriedError as reason:
            raise row.mistake(f"{reason}. Write `{key}` in place.") from reason
        if not isinstance(test[key], kind):
            raise row.mistake(f"`{key}` must be a {'list' if kind is list else 'mapping'}.")
    return test


def _merged(default: Test, test: Test) -> Test:
    merged = default | test
    for key in ("vars", "options", "metadata"):
        merged[key] = default.get(key, {}) | test[key]
    if not test["options"].get("disableDefaultAsserts"):
        merged["assert"] = default.get("assert", []) + test["assert"]
    return merged


def _converted(rows: Iterable[Row], default: Test, references: References) -> Iterator[Row]:
    converted: list[tuple[Row, dict[str, Any]]] = []
    size = 0
    for row in rows:
        test = _merged(default, _test(row, references))
        _note_unread(test, row, references.notes)
        choices = _choices(test)
        _check_count(len(converted) + math.prod(map(len, choices)), row)
        for values in itertools.product(*choices):
            variables = dict(zip(test["vars"], values, strict=True))
            fields = _case_fields(test, variables, row, references)
            size += len(json.dumps(fields))
            check_size(size, f"{row.source}, with its lists, files and defaults written out,")
            converted.append((row, fields))
    names = {tuple(fields["input"]) for _, fields in converted}
    is_sole = len(names) == 1 and len(min(names)) == 1
    repeats: dict[str, int] = {}
    for row, fields in converted:
        variables = fields["input"]
        # From the vars, so that an id survives the arrival of a test with other ones.
        case_id = fingerprint(variables)
        repeats[case_id] = count = repeats.get(case_id, 0) + 1
        fields["id"] = case_id if count == 1 else f"{case_id}-{count}"
        if is_sole:  # as the input of any one-parameter workflow is
            (fields["input"],) = variables.values()
        yield row._replace(value=variables | {"vars": variables}, converted=fields)


def _check_count(count: int, row: Row) -> None:
    if count > MAX_CASES:
        raise TooLargeError(
            f"{row.source}, {row.where}: the tests multiply to over {MAX_CASES:,} cases. "
            "Split them, or set options.disableVarExpansion if a list is one value."
        )


def _choices(test: Test) -> list[list[Any]]:
    """promptfoo runs a test once for each text in a list."""
    expands = not test["options"].get("disableVarExpansion")
    return [
        value
        if expands and isinstance(value, list) and value and type(value[0]) is str
        else [value]
        for value in test["vars"].values()
    ]


def _note_unread(test: Test, row: Row, notes: Notes) -> None:
    unread = [key for key in test if key not in _TEST_KEYS]
    unread += [f"options.{key}" for key in test["options"] if key not in _OPTIONS]
    for key in unread:
        if key.lower() in ("var", "vars", "assert", "asserts", "assertions"):
            raise row.mistake(f"promptfoo has no key `{key}`. Write `vars` or `assert`.")
        if key.removeprefix("options.") not in _REWRITES:
            notes.add(f"Not carried over: {key}", row.where)
    if "threshold" in test:
        notes.add("Not carried over: a test's threshold. Every check must pass", row.where)


def _case_fields(
    test: Test, written: dict[str, Any], row: Row, references: References
) -> dict[str, Any]:
    notes = references.notes
    flaws = [f"{key}, which is code" for key in _REWRITES if key in test or key in test["options"]]
    variables = dict(written)
    for name, value in written.items():
        try:
            variables[name] = _variable(value, written, references)
        except NotCarriedError as reason:
            flaws.append(f"the var {name} ({reason})")
    checks: list[Check] = [lost(f"{flaw}, or its test's assertions", row, notes) for flaw in flaws]
    checks = checks or list(
        Assertions(row, variables, references.load, notes).checks(test["assert"])
    )
    note_lost_case(checks, row, notes)
    if not checks:
        notes.add("Without assertions, so checked only by the suite's evaluators", row.where)
    description = {"description": test["description"]} if "description" in test else {}
    return {"input": variables, "checks": checks, "metadata": test["metadata"] | description}


def _variable(value: Any, others: dict[str, Any], references: References) -> Any:
    if not isinstance(value, str):
        return value
    if value.startswith(FILE):
        loaded = references.load(value)
        return loaded if isinstance(loaded, str) else json.dumps(loaded, ensure_ascii=False)
    return render(value, others)
