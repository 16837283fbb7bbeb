"""The language of an answer."""

import re
import unicodedata
from collections import defaultdict
from functools import cache, lru_cache
from typing import Any, Literal

from pydantic import Field

from goldtrace_evaluators.check import (
    Context,
    Finding,
    NoValueError,
    Rule,
    Subject,
    UndecidedError,
)
from goldtrace_evaluators.fields import (
    JmesPath,
    Text,
)
from goldtrace_evaluators.paths import compile_path
from goldtrace_evaluators.registry import evaluator
from goldtrace_evaluators.settings import OnValue
from goldtrace_evaluators.values import prose, show, storable, structured
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError

_SAMPLE_CHARACTERS = 4_000
_ALIASES = {"yue": "zh", "wuu": "zh", "pcm": "en", "nb": "no", "nn": "no"}
# A few words fit dozens of rare languages by chance, so one of those must be nearly certain.
_COMMON = (
    "ar|bg|cs|da|de|el|en|es|fa|fi|fr|he|hi|hu|id|it|ja|ko|nl|no|pl|pt|ro|ru|sv|th|tr|uk|vi|zh|zxx"
)
_NEARLY_CERTAIN = 0.8
_NO_LANGUAGE = "zxx"
_NOT_PROSE = r"```.*?```|(?<!\S)[!-~]*[@/_][!-~]*"  # code, addresses, paths, identifiers


class LanguageSettings(OnValue):
    """The text is in a given language, or in the input's."""

    type: Literal["language"]
    language: Text = Field("input", description="A code such as en, vi or zh, or `input`.")
    input_path: JmesPath | None = Field(None, description="The part of the input to go by.")


@evaluator(LanguageSettings)
class Language(Rule[LanguageSettings]):
    in_cases = True

    def __init__(self, settings: LanguageSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._fixed = None if settings.language == "input" else _code(settings.language)
        known = _identifier().labels  # loaded here, once, before threads ask for it
        if self._fixed and self._fixed not in known:
            raise GoldtraceError(
                f"{settings.language!r} is no language that can be detected; "
                "give a code such as en, vi or zh, or `input` for the input's language"
            )

    def skip_reason(self, case: Case) -> str | None:
        return None if self._wanted(case) else "the input is too short to tell its language"

    def find(self, subject: Subject) -> Finding:
        label = self.settings.path or f"the {self.settings.of}"
        text = prose(subject.read(self.settings.of, self.settings.path))
        if not text.strip():
            raise NoValueError(f"{label} has no text")
        found, wanted = detect_language(text[:_SAMPLE_CHARACTERS]), self._wanted(subject.case)
        if found is None:
            raise UndecidedError(
                f"{label} is too short or mixed to tell its language: {show(text)}"
            )
        other = "" if found == wanted else f", not {wanted}"
        return Finding(found == wanted, f"{label} is in {found}{other}")

    def _wanted(self, case: Case) -> str | None:
        if self._fixed:
            return self._fixed
        value: Any = structured(case.input)
        if self.settings.input_path:
            value = compile_path(self.settings.input_path)(value)
        return detect_language(prose(_what_the_user_said(value))[:_SAMPLE_CHARACTERS])


def _what_the_user_said(value: Any) -> Any:
    """In a conversation, that is the last user message, not the system prompt."""
    messages = value.get("messages") if isinstance(value, dict) else value
    for message in reversed(messages if isinstance(messages, list) else []):
        if isinstance(message, dict) and message.get("role") == "user":
            return message.get("content")
    return value


def _code(tag: str) -> str:
    primary = re.split("[-_]", tag.lower())[0]
    return _ALIASES.get(primary, primary)


@cache
def _identifier() -> Any:
    try:
        from py3langid.langid import MODEL_FILE, LanguageIdentifier
    except ModuleNotFoundError as error:
        raise GoldtraceError(
            "this check needs Goldtrace's `language` extra; add it with: pip install py3langid"
        ) from error
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@lru_cache(maxsize=1024)
def detect_language(text: str) -> str | None:
    """A language code, or None where the text does not tell."""
    text = re.sub(_NOT_PROSE, " ", unicodedata.normalize("NFC", storable(text)), flags=re.DOTALL)
    text = _without_names(text)
    is_one_word = " " not in text and text.isascii()
    if is_one_word or sum(map(str.isalpha, text)) < 2:
        return None
    chances: defaultdict[str, float] = defaultdict(float)
    for label, chance in _identifier().rank(text):
        chances[_ALIASES.get(label, label)] += chance
    best = max(chances, key=chances.__getitem__)
    if chances[best] < _NEARLY_CERTAIN:
        common = sorted(((chances[code], code) for code in _COMMON.split("|")), reverse=True)
        (first, best), (second, _) = common[:2]
        is_clear = first >= max(2 * second, sum(chance for chance, _ in common) / 2)
        if not is_clear or first < max(chances.values()) / 2:
            return None
    return None if best == _NO_LANGUAGE else best


def _without_names(text: str) -> str:
    """One Vietnamese name is enough to make a short English sentence read as Vietnamese."""
    words = [word for word in text.split() if any(map(str.isalpha, word))]
    capital = [word.istitle() for word in words]
    kept = [
        word
        for index, word in enumerate(words)
        if not (capital[index] and sum(capital[max(index - 1, 0) : index + 2]) > 1)
    ]
    return " ".join(kept if len(kept) > 1 else words)
