"""The evaluators that a dataset's expected answers call for."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from goldtrace_evaluators.checks.grounding import GroundedSettings
from goldtrace_evaluators.fields import Kind
from goldtrace_evaluators.scorer import Scorer
from goldtrace_schemas.case import Case
from goldtrace_schemas.trace import Trace

_MAX_LABEL_WORDS = 3
_MAX_LABEL_CHARS = 40
_GROUNDED_SHARE = 0.9
_JSON_TYPES = {
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}


@dataclass(frozen=True)
class Proposal:
    schema: dict[str, Any] | None  # None unless every answer is an object
    # What `equals` can compare, as JMESPath. Never free text, which is worded anew in each run.
    label_paths: list[str]
    has_checks: bool
    retrievers: list[str]
    is_grounded: bool  # the answers keep to what was looked up, numbers included


def propose(cases: list[Case]) -> Proposal:
    answers = [case.expected for case in cases if case.expected is not None]
    has_checks = any(case.checks for case in cases)
    recordings = (case.recorded for case in cases if case.recorded)
    retrievers = sorted({call.name for recorded in recordings for call in recorded.retrievals})
    is_grounded = _are_grounded(cases)
    if not answers or not all(isinstance(answer, dict) for answer in answers):
        return Proposal(
            None, ["@"] if _are_labels(answers) else [], has_checks, retrievers, is_grounded
        )
    shared = [key for key in answers[0] if all(key in answer for answer in answers)]
    columns = {key: [answer[key] for answer in answers] for key in shared}
    schema = {
        "type": "object",
        "required": shared,
        "properties": {key: {"type": _types(values)} for key, values in columns.items()},
    }
    labels = [key for key, values in columns.items() if _are_labels(values)]
    return Proposal(schema, [_path(key) for key in labels], has_checks, retrievers, is_grounded)


def _are_grounded(cases: list[Case]) -> bool:
    """Tried on the expected answers, since an app may as well take its figures from its prompt."""
    settings = GroundedSettings(type="grounded", kinds=list(get_args(Kind)))
    scorer = Scorer({"grounded": settings}, Path())
    answered = [(case, case.recorded) for case in cases if case.recorded and case.expected]
    scores = [
        scorer.score(case, Trace(**dict(recorded) | {"output": case.expected, "error": None}))
        for case, recorded in answered
    ]
    passed = sum(score["grounded"].status == "pass" for score in scores)
    looks_up = any(recorded.retrievals or recorded.tool_calls for _, recorded in answered)
    return looks_up and passed >= _GROUNDED_SHARE * len(scores)


def _are_labels(values: list[Any]) -> bool:
    """Booleans, or short texts from a set that is small enough to repeat itself."""
    if all(isinstance(value, bool) for value in values):
        return bool(values)
    return all(map(_is_short_text, values)) and len(set(values)) * 2 <= len(values)


def _is_short_text(value: Any) -> bool:
    return (
        isinstance(value, str)
        and len(value) <= _MAX_LABEL_CHARS
        and len(value.split()) <= _MAX_LABEL_WORDS
        and not value.endswith((".", "!", "?", "。", "！", "？"))
    )


def _types(values: list[Any]) -> str | list[str]:
    names = sorted({_JSON_TYPES[type(value)] for value in values})
    return names[0] if len(names) == 1 else names


def _path(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else json.dumps(key)
