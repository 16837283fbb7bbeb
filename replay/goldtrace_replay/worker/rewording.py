"""Whether two searches differ only in how the query is worded.

A wrong yes gives a broken candidate the right documents, and a wrong no leaves one attempt
unscored. So every doubt is a no. No model is asked: the dataset's own queries show which words
tell one search from another.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from goldtrace_evaluators.prose import is_code
from goldtrace_evaluators.text import UNSPACED, folded

_QUERY_NAMES = frozenset(
    "q query queries question search text keyword keywords term terms topic phrase".split()  # noqa: SIM905
)
_FILLERS = frozenset(
    "a an the of for on in at to about regarding with by from and is are be do does can what "  # noqa: SIM905
    "which how i me my we our you your it its this that there please find search look up show "
    "tell get information info details s".split()
)
# Adding or dropping one of these changes the question, however common it is.
_DECISIVE = frozenset(
    "no not non never without except excluding or t before after since until over under above "  # noqa: SIM905
    "below more less most least first last next previous this today tomorrow yesterday day week "
    "month year one two three four five six seven eight nine ten eleven twelve twenty thirty "
    "hundred thousand january february march april may june july august september october "
    "november december monday tuesday wednesday thursday friday saturday sunday "
    "không chưa nicht kein keine ohne pas sans sin não sem не без 不 没 无 非".split()
) - {"this"}
_DIRECTIONS = frozenset(["from", "to", "by", "than", "into"])
# The marks that can change a word's meaning stay in it: C++, C#, -5, 5%, $5, a.b@c.d, 2026-01-05.
_TOKEN = re.compile(
    rf"[{UNSPACED}]|(?:(?<!\w)-)?[$€£¥₫#]?[^\W{UNSPACED}]+(?:[-_.@/:,](?=\w*\d)\w+|[.@]\w+"
    rf"|[^\x00-\x7f\w\s\u2000-\u206f\u3000-\u303f\uff00-\uffef][^\W{UNSPACED}]*)*[+#%]*"
)
_SEARCH_SYNTAX = re.compile(r"[=<>{}\[\]|*;]|\w:[^\s\d]|\b(?:AND|OR|NOT)\b")
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|e|y|(?<!s)s)$")


def is_query_name(name: str) -> bool:
    last = (re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+", name) or [""])[-1]
    return last.lower() in _QUERY_NAMES


class _Query(NamedTuple):
    tokens: list[str]  # in order
    words: frozenset[str]  # the stems of those that carry meaning
    exact: list[str]  # ids, numbers, dates and negations, in order
    literal: bool  # code or search syntax, in which every character counts


@functools.lru_cache(maxsize=4096)
def _read(text: str) -> _Query:
    found = _TOKEN.findall(folded(text))
    exact = [token for token in found if token in _DECISIVE or re.search(r"[\d_.@+#%]", token)]
    # A capital standing alone is a name, as in "plan A", and not the article.
    exact += re.findall(r"(?<=\w )[A-HJ-Z]\b", text)
    kept = _FILLERS.union(exact)
    tokens = [token if token in kept else _ENDING.sub("", token) for token in found]
    literal = is_code(text) or _SEARCH_SYNTAX.search(text) is not None
    return _Query(tokens, frozenset(tokens) - _FILLERS, exact, literal)


class Vocabulary:
    """The words of all the queries that a dataset has for one argument of one tool."""

    def __init__(self, queries: Iterable[str]) -> None:
        distinct = {_read(text).words for text in set(queries)}
        self._count = len(distinct)
        self._holding: dict[str, list[frozenset[str]]] = defaultdict(list)
        for words in distinct:
            for word in words:
                self._holding[word].append(words)

    def is_rewording(self, recorded_text: str, text: str) -> bool:
        recorded, new = _read(recorded_text), _read(text)
        if recorded.exact != new.exact or recorded.literal or new.literal:
            return False
        kept = recorded.words & new.words
        dropped, added = recorded.words - kept, new.words - kept
        if (dropped and added) or not kept or len(dropped | added) > len(kept):
            return False
        if not all(map(self._is_common, dropped)):
            return False
        if any(word in self._holding and not self._is_common(word) for word in added):
            return False  # it brings in the subject of another query
        if dropped and self._fits_another(kept, recorded.words):
            return False
        return not _changes_roles(recorded, new)

    def _is_common(self, word: str) -> bool:
        holders = len(self._holding.get(word, ()))
        return holders > 1 and holders > self._count / 2

    def _fits_another(self, kept: frozenset[str], recorded: frozenset[str]) -> bool:
        fewest = min((self._holding.get(word, []) for word in kept), key=len)
        return any(kept <= words and not words <= recorded for words in fewest)


def _changes_roles(recorded: _Query, new: _Query) -> bool:
    """Tell "from Hanoi to Hue" from "from Hue to Hanoi", though the words are the same."""
    before, after = (
        {word: mark for mark, word in pairwise(_without_articles(query)) if mark in _DIRECTIONS}
        for query in (recorded, new)
    )
    if any(after.get(word, mark) != mark for word, mark in before.items()):
        return True
    # In any language: two words have changed places around a third.
    places = {token: at for at, token in enumerate(new.tokens)}
    order = [(places[token], token) for token in dict.fromkeys(recorded.tokens) if token in places]
    latest = -1  # the furthest that an earlier word has moved
    pivot = -1  # the furthest token that such a word has passed
    for place, token in order:
        if token in recorded.words and place < pivot:
            return True
        if place < latest:
            pivot = max(pivot, place)
        elif token in recorded.words:
            latest = place
    return False


def _without_articles(query: _Query) -> list[str]:
    return [token for token in query.tokens if token in _DIRECTIONS or token in query.words]
