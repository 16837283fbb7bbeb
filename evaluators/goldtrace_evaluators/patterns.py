"""Regular expressions that search text as a person reads it.

The text and the pattern's own characters are both given their plain spelling. Word boundaries hold
in any alphabet, and around each Chinese or Japanese character.
"""

import re
import unicodedata
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from goldtrace_evaluators.text import UNSPACED, comparable
from goldtrace_evaluators.values import show, storable
from goldtrace_schemas.errors import GoldtraceError

Search = Callable[[str], str | None]  # It gives the first match in a text.

_TOKEN = re.compile(
    r"""(?sx)
    (?P<syntax>\((?:\?(?:P?<\w+>|[a-zA-Z-]*[:)]))?|\{\d+(?:,\d*)?\}|[)|*+?^$]|\\[bBAz])
    |\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\\[pPx]\{\w+\}|\\x\w\w|\\[pP]\w|\\[0-7]{1,3}|\\.|."""
)
_NOT_ASCII = re.compile(r"\\[\0-\x7f]|\\?([^\0-\x7f])")
_IS_UNSPACED = re.compile(f"[{UNSPACED}]")
_BOUNDARY = rf"(?:\b|(?<=[{UNSPACED}])|(?=[{UNSPACED}]))"
# In RE2, \w is ASCII. These blocks hold the other letters, and compile far smaller than \pL.
_LETTERS = r"\w\x{c0}-\x{1fff}\x{3040}-\x{d7ff}"


def python_search(pattern: str, ignore_case: bool) -> Search:
    """Compile a suite's pattern, which is trusted and may use all of Python's syntax."""
    flags = re.IGNORECASE if ignore_case else 0
    swaps = {r"\b": _BOUNDARY, r"\B": f"(?!{_BOUNDARY})"}
    adapted = _TOKEN.sub(lambda token: swaps.get(token[0], token[0]), _plain(pattern, ignore_case))
    try:
        compiled = re.compile(adapted, flags)
    except re.error:  # The ends of a range may have changed places.
        compiled = re.compile(pattern, flags)

    def search(text: str) -> str | None:
        found = compiled.search(storable(comparable(text, ignore_case)))
        return found[0] if found else None

    return search


def linear_search(pattern: str, ignore_case: bool) -> Search:
    """Compile a pattern from a data file with RE2, which never backtracks and so cannot hang."""
    import re2

    options = re2.Options()
    options.case_sensitive = not ignore_case
    options.log_errors = False
    unquoted = re.sub(r"(?s)\\\\|\\Q(.*?)(?:\\E|\Z)", _unquote, _plain(pattern, ignore_case))
    adapted = _TOKEN.sub(lambda token: _with_all_letters(token[0]), storable(unquoted))
    has_boundary = any(token[0] in (r"\b", r"\B") for token in _TOKEN.finditer(adapted))
    try:
        direct = re2.compile(adapted, options)
        framed: Any = has_boundary and re2.compile(_framed_pattern(adapted), options)
    except re2.error:
        raise GoldtraceError(
            f"{show(pattern)} is not an RE2 pattern; "
            "a case's patterns can have no lookaround or backreference"
        ) from None

    def search(text: str) -> str | None:
        text = storable(comparable(text, ignore_case))
        if framed and not text.isascii():
            found = framed.search(_framed_text(text))
            return str(found.group(1)[1::3]) if found else None
        found = direct.search(text)
        return str(found.group()) if found else None

    return search


def _plain(pattern: str, ignore_case: bool) -> str:
    """Respell the pattern's literal characters. A full-width bracket must not become syntax."""

    def respell(found: re.Match[str]) -> str:
        return re.escape(comparable(found[1], ignore_case)) if found[1] else found[0]

    return _NOT_ASCII.sub(respell, unicodedata.normalize("NFC", pattern))


def _unquote(found: re.Match[str]) -> str:
    return found[0] if found[1] is None else re.escape(found[1])


def _with_all_letters(token: str) -> str:
    if token.startswith("["):
        return re.sub(r"\\.", lambda found: _LETTERS if found[0] == r"\w" else found[0], token)
    return {r"\w": f"[{_LETTERS}]", r"\W": f"[^{_LETTERS}]"}.get(token, token)


# RE2 finds word boundaries in ASCII alone, and has no lookaround with which to build others. So
# each character of the text is framed by two ASCII ones, which make a boundary just where a person
# sees one, and each character of the pattern steps over its frame.


def _framed_pattern(pattern: str) -> str:
    def frame(token: re.Match[str]) -> str:
        return token["syntax"] or f"(?:(?s:.){token[0]}(?s:.))"

    return rf"\A(?s:...)*?({_TOKEN.sub(frame, pattern)})"


def _framed_text(text: str) -> str:
    ends = [_is_boundary(*pair) for pair in pairwise(f"\n{text}\n")]
    framed = []
    for at, character in enumerate(text):
        starts_line = at == 0 or text[at - 1] == "\n"
        before, after = "_" if starts_line and ends[at] else " ", "_" if ends[at + 1] else " "
        framed.append("\n\n\n" if character == "\n" else before + character + after)
    return "".join(framed)


def _is_boundary(before: str, after: str) -> bool:
    return _is_letter(before) != _is_letter(after) or bool(_IS_UNSPACED.search(before + after))


def _is_letter(character: str) -> bool:
    return character == "_" or unicodedata.category(character)[0] in "LNM"
