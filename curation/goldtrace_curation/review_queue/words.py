"""An input as a set of words, in any script, and which inputs are nearly the same."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: a run is read as overlapping pairs of characters.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Vowel signs and accents, which \w leaves out.
_MARKS = "\u0300-\u036f\u05b0-\u05c7\u064b-\u065f\u0900-\u0963\u0970-\u0dff"
_PAIRS = re.compile(f"(?=([{_UNSPACED}]{{2}}))")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(rf"[\w{_MARKS}]+")
_JSON_KEY_OR_ESCAPE = re.compile(r'"\w+":|\\[nrt]')
_DIGIT = re.compile(r"\d")
_STEM_LETTERS = 6

_SHARED = 0.75
# Keeps short questions apart when a long template surrounds them.
_MOST_DIFFERENT_WORDS = 4

Words = frozenset[str]


def spelled_words(text: str) -> list[str]:
    text = text.lower()
    pairs = []
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        pairs = _PAIRS.findall(text)
        text = _UNSPACED_RUN.sub(" ", text)
    words = _WORD.findall(_JSON_KEY_OR_ESCAPE.sub(" ", text))
    # Whatever has a digit in it is an id, an amount or a date.
    return [word for word in words if word.isalpha() or not _DIGIT.search(word)] + pairs


def stem(word: str) -> str:
    return word[:_STEM_LETTERS]


def words_of(text: str) -> Words:
    return frozenset(map(stem, spelled_words(text))) or frozenset([text])


def nearly_same(one: Words, other: Words) -> bool:
    different = len(one ^ other)
    return different <= min(_MOST_DIFFERENT_WORDS, (1 - _SHARED) * len(one | other))


class KnownInputs:
    """Finds a near-duplicate without comparing against every input.

    Two sets that share most of their words must share one of the few rarest in each, so only
    those are indexed.
    """

    def __init__(self, frequency: Callable[[str], int]) -> None:
        self.words: dict[Hashable, Words] = {}
        self._frequency = frequency
        self._holders: dict[str, set[Hashable]] = defaultdict(set)

    def add(self, key: Hashable, words: Words) -> None:
        self.words[key] = words
        for word in self._rarest(words):
            self._holders[word].add(key)

    def remove(self, key: Hashable) -> None:
        for word in self._rarest(self.words.pop(key)):
            self._holders[word].discard(key)

    def match(self, words: Words) -> Hashable | None:
        for word in self._rarest(words):
            for key in self._holders.get(word, ()):
                if nearly_same(words, self.words[key]):
                    return key
        return None

    def _rarest(self, words: Words) -> list[str]:
        may_lack = min(_MOST_DIFFERENT_WORDS, math.floor((1 - _SHARED) * len(words)))
        return sorted(words, key=lambda word: (self._frequency(word), word))[: may_lack + 1]
