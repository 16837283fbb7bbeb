"""The ways in which a value can match an accepted answer."""

import re
import string
import unicodedata
from typing import Any

from goldtrace_evaluators.settings import Comparing
from goldtrace_evaluators.text import comparable, folded
from goldtrace_evaluators.values import leaves, parse_json, parsed, same, searched_text, structured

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
    text, answer = (comparable(searched_text(each), how.ignore_case) for each in (actual, wanted))
    if how.match == "starts_with":
        return text.startswith(answer)
    if how.match == "contains":
        return answer in text
    if how.match == "fuzzy":
        return _overlap(_bare_words(text), _bare_words(answer))
    return text == answer


def _bare_words(text: str) -> str:
    bare = "".join(each for each in folded(text) if not _is_punctuation(each))
    return " ".join(_ARTICLES.sub(" ", bare).split())


def _is_punctuation(character: str) -> bool:
    return character in string.punctuation or unicodedata.category(character).startswith("P")


def _overlap(text: str, answer: str) -> bool:
    if not text or not answer:
        return text == answer
    return text in answer or answer in text


def _same_loose_json(actual: Any, wanted: Any) -> bool:
    """OpenAI Evals' JsonMatch: true equals 1, and a null matches nothing."""
    try:
        actual, wanted = parse_json(searched_text(actual)), parse_json(searched_text(wanted))
    except ValueError:
        return False
    return bool(actual == wanted) and None not in leaves(actual)
