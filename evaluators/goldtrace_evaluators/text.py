"""Text as a person reads it: lookalike spellings are equal, and words are found in any script.

A replay worker imports this module, so it uses the standard library alone.
"""

import re
import unicodedata

# Chinese and Japanese put no space between words, so each character counts as one.
UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"

_LOOKALIKES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys("\u2010\u2011\u2212", "-")
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff", "")
)
# NFKC would turn 10² into 102 and 1½ into 11/2, so it is applied to the text around such figures.
_AROUND_FIGURES = re.compile("[^\u00b2\u00b3\u00b9\u00bc-\u00be\u2070-\u209f\u2150-\u215f]+")
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


def plain(text: str) -> str:
    """Give one spelling to accents, widths, spaces, quotes and line ends that look the same."""
    if not text.isascii():
        text = text.translate(_LOOKALIKES)
        text = _AROUND_FIGURES.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    return text.replace("\r\n", "\n")


def folded(text: str) -> str:
    """Like `plain`, and without letter case: STRASSE is straße, and İZMİR is izmir."""
    text = plain(text)
    if text.isascii():
        return text.lower()
    # Turkish pairs İ with i and I with ı, and the language is unknown, so all four are one letter.
    return unicodedata.normalize("NFC", text.casefold().replace("i\u0307", "i").replace("ı", "i"))


def comparable(text: str, ignore_case: bool) -> str:
    return folded(text) if ignore_case else plain(text)


def words(text: str) -> list[str]:
    """Split a text as a word processor counts it. Punctuation that stands alone is no word."""
    return [word for word in _WORD.findall(plain(text)) if any(map(str.isalnum, word))]
