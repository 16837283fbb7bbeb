"""The fields of a dataset's answers, and how each of them can be checked."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from goldtrace_evaluators.generated import looks_generated
from goldtrace_evaluators.prose import is_code, is_prose
from goldtrace_evaluators.text import words
from goldtrace_evaluators.values import is_number, leaves

WHOLE = "@"

# `exact` is a label, id, name, number or flag. An `estimate` is a number given by feel.
Kind = Literal["exact", "estimate", "text", "generated"]

_MOST_LABEL_WORDS = 4
_TEXT_SHARE = 0.1
_SENTENCE_END = re.compile(r"(?:[a-zà-ỹ]{2}\.|\d\.|[!?。！？])$")
_LITERAL_NAME = re.compile(r"name|address|company|vendor|city|street", re.IGNORECASE)
_ESTIMATE_NAME = re.compile(r"confidence|probability|likelihood|certainty|score$", re.IGNORECASE)
_MEASURED_NAME = re.compile(r"latency|elapsed|took|(?:^|_)(?:ms|tokens)$", re.IGNORECASE)
_UNORDERED_NAME = re.compile(r"tags|labels|categories|topics|keywords|intents", re.IGNORECASE)
# An object with more keys than this is a table, whose keys are data and not fields.
_MOST_KEYS = 50


@dataclass(frozen=True)
class AnswerField:
    path: str  # JMESPath
    kind: Kind
    values: Sequence[Any]


def fields_of(answers: Sequence[Any], inputs: str) -> list[AnswerField]:
    """`inputs` is the text of all that the workflow was given, in which a real id would appear."""
    return list(_fields(answers, WHOLE, "", inputs)) if answers else []


def _fields(values: Sequence[Any], path: str, name: str, inputs: str) -> Iterator[AnswerField]:
    given = [value for value in values if value is not None]
    if given and all(isinstance(value, dict) for value in given):
        keys = dict.fromkeys(key for value in given for key in value)
        if 0 < len(keys) <= _MOST_KEYS:
            parts = [
                field
                for key in keys
                for field in _fields(
                    [value[key] for value in given if key in value], _below(path, key), key, inputs
                )
            ]
            yield from parts if path == WHOLE else _whole_if_exact(parts, path, values)
            return
    if given and all(isinstance(value, list) for value in given):
        items = [item for value in given for item in value]
        if items and all(isinstance(item, dict) for item in items):
            yield from _whole_if_exact([*_fields(items, f"{path}[*]", name, inputs)], path, values)
            return
        if _UNORDERED_NAME.search(name) and "[*]" not in path and _all_text(items):
            path = f"sort({path})"
    yield AnswerField(path, _kind(name, list(leaves(given)), inputs), values)


def _whole_if_exact(
    parts: list[AnswerField], path: str, values: Sequence[Any]
) -> list[AnswerField]:
    """Comparing the whole also notices a part that is new."""
    is_exact = all(part.kind == "exact" and "sort(" not in part.path for part in parts)
    return [AnswerField(path, "exact", values)] if is_exact else parts


def _kind(name: str, values: list[Any], inputs: str) -> Kind:
    values = [value for value in values if value is not None]
    if values and all(map(is_number, values)):
        if _MEASURED_NAME.search(name):
            return "generated"
        if _ESTIMATE_NAME.search(name) and not _are_given(values, inputs):
            return "estimate"
    is_unique = len(set(values)) == len(values) > 0
    if is_unique and all(looks_generated(name, each) for each in values):
        return "exact" if _are_given(values, inputs) or not _is_own_id(name) else "generated"
    texts = [value for value in values if isinstance(value, str)]
    is_text = sum(_is_free_text(name, text) for text in texts) > _TEXT_SHARE * len(values)
    return "text" if is_text else "exact"


def _is_own_id(name: str) -> bool:
    """A time that was worked out from the input can be compared, unlike the time of the run."""
    return looks_generated(name, "any") or bool(re.search(r"(?i)(?:id|generated_at)$", name))


def _are_given(values: list[Any], inputs: str) -> bool:
    return all(str(value) in inputs for value in values[:20])


def _is_free_text(name: str, text: str) -> bool:
    if is_prose(name, text) or is_code(text):
        return True
    is_long = len(text.split()) > _MOST_LABEL_WORDS or len(words(text)) > 3 * _MOST_LABEL_WORDS
    return not _LITERAL_NAME.search(name) and (is_long or bool(_SENTENCE_END.search(text)))


def _all_text(values: list[Any]) -> bool:
    return bool(values) and all(isinstance(value, str) for value in values)


def _below(path: str, key: str) -> str:
    step = key if key.isascii() and key.isidentifier() else json.dumps(key)
    return step if path == WHOLE else f"{path}.{step}"
