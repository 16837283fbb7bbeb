"""The ways in which a value can match an accepted answer."""

import re
import string
from typing import Any

from goldtrace_evaluators.settings import Comparing
from goldtrace_evaluators.values import as_text, leaves, parse_json, parsed, same, structured

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")


def matches(actual: Any, wanted: Any, how: Comparing, *, whole: bool) -> bool:
    """`whole` says that `actual` is an entire output, which may be JSON text."""
    if how.match == "exact":
        if whole:
            wanted = structured(wanted)
            actual = actual if isinstance(wanted, str) else parsed(actual)
        return same(actual, wanted, how.tolerance, how.ignore_case)
    if how.match == "loose_json":
        return _same_loose_json(actual, wanted)
    text, answer = as_text(actual), as_text(wanted)
    if how.ignore_case:
        text, answer = text.lower(), answer.lower()
    if how.match == "starts_with":
        return text.startswith(answer)
    if how.match == "contains":
        return answer in text
    if how.match == "fuzzy":
        return _overlap(_bare_words(text), _bare_words(answer))
    return text == answer


def _bare_words(text: str) -> str:
    return " ".join(_ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())


def _overlap(text: str, answer: str) -> bool:
    if not text or not answer:
        return text == answer
    return text in answer or answer in text


def _same_loose_json(actual: Any, wanted: Any) -> bool:
    """OpenAI Evals' JsonMatch: true equals 1, and a null matches nothing."""
    try:
        actual, wanted = parse_json(as_text(actual)), parse_json(as_text(wanted))
    except ValueError:
        return False
    return bool(actual == wanted) and None not in leaves(actual)
