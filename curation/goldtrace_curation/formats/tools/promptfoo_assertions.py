"""A promptfoo assertion as a case's checks, with the same meaning or not at all."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from goldtrace_curation.formats.rows import MAX_FILE_BYTES, Notes, Row
from goldtrace_curation.formats.tools.checks import Check, lost
from goldtrace_evaluators.scorer import validate_case_checks
from goldtrace_schemas.errors import GoldtraceError

_CODE_TYPES = ("javascript", "python", "ruby")
_MOST_FILLED_IN = 1_000_000
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_TEMPLATE = re.compile(r"\{[{%]")
_CONTAINS = re.compile(r"(i?)contains(?:-(any|all))?")
_TRACE_PATHS = {"latency": "latency_ms", "cost": "cost_usd"}
_UNDERSTOOD = {"type", "value", "threshold", "metric", "weight", "provider", "rubricPrompt"}


class NotCarriedError(Exception):
    """The message names what cannot be carried over."""


def _scalar_text(value: Any) -> str:
    """Spell a scalar as JavaScript would."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float):
        raise NotCarriedError("a value that is missing or is not text")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def render(text: str, variables: dict[str, Any]) -> str:
    """Fills in {{name}}. The rest of the template language is not run."""
    names = _VARIABLE.findall(text)
    if _TEMPLATE.search(_VARIABLE.sub("", text)) or set(names) - variables.keys():
        raise NotCarriedError("a template other than {{name}} of one of the test's vars")
    if sum(len(_scalar_text(variables[name])) for name in names) > _MOST_FILLED_IN:
        raise NotCarriedError(f"a template that fills in over {_MOST_FILLED_IN:,} characters")
    return _VARIABLE.sub(lambda found: _scalar_text(variables[found[1]]), text)


@dataclass(frozen=True)
class Assertions:
    """Converts those of one test."""

    row: Row
    variables: dict[str, Any]
    load: Callable[[Any], Any]  # follows a file:// or $ref, and returns anything else as it is
    notes: Notes

    def checks(self, assertions: Any, depth: int = 0) -> Iterator[Check]:
        if not isinstance(assertions, list) or depth > 2:
            raise self.row.mistake(
                "`assert` must be a list, such as [{type: contains, value: Hi}]."
            )
        for written in assertions:
            kind = "an assertion"
            try:
                assertion = self.load(written)
                if not isinstance(assertion, dict) or not isinstance(assertion.get("type"), str):
                    raise self.row.mistake("each assertion needs a `type`, such as contains.")
                kind = assertion["type"].strip().lower()
                if assertion.get("weight") == 0:
                    self.notes.add("Left out, since a weight of 0 always passes", self.row.where)
                elif kind == "assert-set" and assertion.get("threshold") is None:
                    yield from self.checks(assertion.get("assert"), depth + 1)
                else:
                    yield self._check(assertion | {"type": kind})
            except NotCarriedError as reason:
                yield lost(f"{kind} ({reason})", self.row, self.notes)

    def _check(self, assertion: dict[str, Any]) -> Check:
        kind = assertion["type"].removeprefix("not-")
        if kind in _CODE_TYPES:
            raise NotCarriedError("code is never run")
        check = self._plain_check(kind, assertion)
        if unread := sorted(assertion.keys() - _UNDERSTOOD):
            raise NotCarriedError(f"with {', '.join(unread)}")
        if kind != assertion["type"]:
            check["not"] = True
        if flaw := _flaw(json.dumps(check)):
            raise NotCarriedError(flaw)
        return check

    def _plain_check(self, kind: str, assertion: dict[str, Any]) -> Check:
        if kind in _TRACE_PATHS:
            limit = assertion.get("threshold")
            return {"type": "range", "of": "trace", "path": _TRACE_PATHS[kind], "max": limit}
        if kind in ("is-json", "contains-json"):
            return self._json_check(assertion) | ({} if kind == "is-json" else {"embedded": True})
        if kind in ("llm-rubric", "model-graded-closedqa"):
            if changed := sorted(assertion.keys() & {"threshold", "provider", "rubricPrompt"}):
                self.notes.add(
                    f"Not carried over: {', '.join(changed)} of a rubric. "
                    "The suite's judge says pass or fail",
                    self.row.where,
                )
            return {"type": "judge", "rubric": _scalar_text(self._value(assertion))}
        if kind in _ON_VALUE:
            return _ON_VALUE[kind](self._value(assertion))
        if found := _CONTAINS.fullmatch(kind):
            return _contains(self._value(assertion), found[2], ignore_case=bool(found[1]))
        raise NotCarriedError("Goldtrace has no such check")

    def _value(self, assertion: dict[str, Any]) -> Any:
        value = assertion.get("value")
        if isinstance(value, list):
            return [self._value({"value": item}) for item in value]
        if (loaded := self.load(value)) is not value:
            return loaded
        return render(value, self.variables) if isinstance(value, str) else value

    def _json_check(self, assertion: dict[str, Any]) -> Check:
        schema = assertion.get("value")
        if isinstance(schema, str):
            schema = self._value(assertion)
        if isinstance(schema, str):
            from goldtrace_schemas.yaml_reader import read_yaml

            schema = read_yaml(schema, f"{self.row.source}, {self.row.where}: the schema").value
        if not schema:
            return {"type": "json"}
        if isinstance(schema, dict):
            # What promptfoo's validator assumes, where Goldtrace's assumes 2020-12.
            schema = {"$schema": "http://json-schema.org/draft-07/schema#"} | schema
        return {"type": "json_schema", "schema": schema}


@lru_cache(maxsize=256)  # every test repeats those of defaultTest
def _flaw(check: str) -> str | None:
    try:
        validate_case_checks([json.loads(check)])
    except GoldtraceError as error:
        return str(error).partition(": ")[2]
    return None


def _equals(value: Any) -> Check:
    if isinstance(value, dict | list):
        return {"type": "one_of", "values": [value]}
    return {"type": "one_of", "values": [_scalar_text(value)], "match": "text"}


def _contains(value: Any, quantity: str | None, *, ignore_case: bool) -> Check:
    check: Check = {"type": "contains"}
    if quantity is None:
        check["value"] = _scalar_text(value)
    elif isinstance(value, list):
        check[quantity] = [_scalar_text(item) for item in value]
    else:
        lines = [_scalar_text(value).replace("\n", " ").replace("\r", " ")]
        csv.field_size_limit(MAX_FILE_BYTES)
        check[quantity] = [item.strip() for item in next(csv.reader(lines, skipinitialspace=True))]
    return check | {"ignore_case": True} if ignore_case else check


def _word_count(value: Any) -> Check:
    bounds = value if isinstance(value, dict) else {"min": value, "max": value}
    return {**bounds, "type": "length", "unit": "words"}


_ON_VALUE: dict[str, Callable[[Any], Check]] = {
    "equals": _equals,
    "starts-with": lambda value: _equals(_scalar_text(value)) | {"match": "starts_with"},
    "regex": lambda value: {"type": "regex", "pattern": _scalar_text(value)},
    "word-count": _word_count,
}
