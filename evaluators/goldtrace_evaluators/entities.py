"""Finding contact details, URLs, ids and numbers in text, however they are formatted."""

import re
import unicodedata
from functools import cached_property
from itertools import accumulate
from urllib.parse import unquote

from goldtrace_evaluators.fields import Kind
from goldtrace_evaluators.text import folded

# Every pattern can start only where a token does, which keeps a scan linear.
_CJK = "\u2e80-\u9fff\uac00-\ud7af"  # written with no space around a URL or a number
_URL = rf"(?<![a-z0-9])(?:https?://|www\.)[^\s<>\"'`*\\|()\[\]{{}}{_CJK}]+"
_EMAIL = r"(?<![a-z0-9._%+-])[a-z0-9._%+-]++@(?:[a-z0-9-]++\.)+[a-z]{2,}"
_TOKEN = r"#?[a-z0-9]++(?:[-_][a-z0-9]++)*+"
_DATE = r"(?:19|20)\d\d[-./][01]?\d[-./][0-3]?\d|[0-3]?\d[-./][0-3]?\d[-./](?:19|20)\d\d"
_MONEY = r"[$€£¥₫%元円]|(?:đ|vn[dđ]|đồng|usd|eur|rmb|cny|dollars?|euros?)\b"
_NOT_PHONES = (
    rf"(?<![\d.-])(?:{_DATE})(?!\d)(?:t[\d:.+-]++z?)?|(?<!\d)\d\d?:\d\d"
    rf"|[$€£¥] ?\d[\d.,]*+|(?<![\d.,])\d[\d.,]*+ ?(?:{_MONEY})"
)
_DIGIT_RUN = r"(?<![a-z\d])\+?\(?\d++(?:(?:\) ?| ?\(|[ .-])\d++)*+"
_QUANTITY = (
    r"[1-9]\d{0,2}(?:[ .]\d{3})+|\d+\.\d+|(?:19|20)\d\d-(?:19|20)\d\d|\d+00-\d+00|[1-9]\d*0000"
    r"|\d{1,3}(?:\.\d{1,3}){3}|(?:[1-9]\d?[ -])+\d+|[1-9]\d{0,2}(?: \d{3})+\.\d\d?"
)
_ID = (
    r"#\d{4,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|[a-z]+(?:[-_][a-z]+)*[-_]?\d{4,}(?:[-_][a-z0-9]+)*"  # ORD-10023
    r"|(?:[a-z]+_)+(?=[a-z]*\d)[a-z0-9]{6,}"  # cus_9s6XKz
    r"|(?=.{8})\d*(?:[a-z]+\d+){3,}[a-z]*"  # 4f9a2c1e
)
_NUMBER = r"\d{1,3}(?:[.,]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)?"
_SPACED_NUMBER = r"(?<![a-z\d.,:/])(?<!\d-)[1-9]\d{0,2}(?: \d{3}(?!\d))++(?:[.,]\d+)?"
_LIST_MARKER = r"(?m)^[ \t]*+\d\d?[.)] "
_WORD_AND_YEAR = r"[a-z-]+(?:19|20)\d\d"
_SHORTEST_PHONE, _LONGEST_PHONE = 7, 15
_DASHES = dict.fromkeys(range(0x2010, 0x2016), "-")


def normalized(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_DASHES)
    return folded(text)


def find_entities(text: str, *, numbers: bool = False) -> list[tuple[Kind, str]]:
    """Each is found once, as its most specific kind: digits in a URL are no phone number."""
    found: list[tuple[Kind, str]] = []

    def take(kind: Kind, match: re.Match[str]) -> str:
        found.append((kind, match.group().rstrip(".,;:!?").lstrip(".")))
        return "\n"

    def take_id(match: re.Match[str]) -> str:
        token = match.group()
        if token.isalpha() or not re.fullmatch(_ID, token) or re.fullmatch(_WORD_AND_YEAR, token):
            return token
        return take("id", match)

    rest = re.sub(_URL, lambda match: take("url", match), normalized(text))
    if "@" in rest:
        rest = re.sub(_EMAIL, lambda match: take("email", match), rest)
    if re.search(r"\d", rest):
        rest = re.sub(_TOKEN, take_id, rest)
        phones = list(filter(_is_phone, re.findall(_DIGIT_RUN, re.sub(_NOT_PHONES, "\n", rest))))
        found += [("phone", run) for run in phones]
        if numbers:
            found += [("number", each) for each in _numbers_beside(set(phones), rest)]
    return found


def _numbers_beside(phones: set[str], text: str) -> list[str]:
    rest = re.sub(_DIGIT_RUN, lambda run: " " if run.group() in phones else run.group(), text)
    has_list = any(marker.strip()[:-1] == "1" for marker in re.findall(_LIST_MARKER, rest))
    rest = re.sub(_LIST_MARKER, "", rest) if has_list else rest
    return re.findall(f"{_SPACED_NUMBER}|{_NUMBER}", rest)


def _readings(number: str) -> set[str]:
    """1.500 is fifteen hundred or one and a half, depending on the language. 40.00 is 40.

    5,000 is never five.
    """
    readings = set()
    number = number.replace(" ", "")
    ungrouped = re.sub(r"[.,](?=\d{3}(?!\d))", "", number)
    for spelt in [ungrouped] if number.endswith((",000", ".000")) else [number, ungrouped]:
        whole, _, fraction = spelt.replace(",", ".").partition(".")
        readings.add(f"{whole.lstrip('0')}.{fraction.rstrip('0')}")
    return readings


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _is_phone(run: str) -> bool:
    return len(_digits(run)) >= _SHORTEST_PHONE and not re.fullmatch(_QUANTITY, run)


def _bare_url(url: str) -> str:
    return re.sub(r"^(https?://)?(www\.)?", "", unquote(url)).partition("#")[0].rstrip("/")


class Sources:
    """Text that an output may draw on."""

    def __init__(self, text: str) -> None:
        self._text = normalized(text)

    def has(self, kind: Kind, entity: str) -> bool:
        if kind == "phone":
            return self._has_phone(entity) or (entity.isdigit() and self.has("number", entity))
        if kind == "number":
            # "12 500" is one number or two, and "12 000" is one.
            parts = [entity] if " 0" in entity else entity.split()
            return self._has_amount(entity) or all(map(self._has_amount, parts))
        if kind == "url":
            return _occurs(_bare_url(entity), self._unquoted, r"[a-z0-9-]", r"\.?[a-z0-9-]")
        if kind == "email":
            return _occurs(entity, self._text, r"[a-z0-9][._+-]?", r"\.?[a-z0-9-]")
        return self.has_phrase(entity)

    def has_phrase(self, phrase: str) -> bool:
        """Whole words, in any letter case and with any punctuation between them."""
        return f" {_words(normalized(phrase))} " in self._words

    def _has_amount(self, number: str) -> bool:
        return not self._amounts.isdisjoint(_readings(number))

    def _has_phone(self, number: str) -> bool:
        # A run of digits may be two numbers, or a number and the count that follows it.
        groups = re.findall(r"\d+", number.replace("(0)", ""))[:_LONGEST_PHONE]
        international = number.startswith(("+", "00"))
        for end in range(len(groups), 0, -1):
            head, tail = "".join(groups[:end]), " ".join(groups[end:])
            if self._has_digits(head, international):
                return not _is_phone(tail) or self._has_phone(tail)
        return False

    def _has_digits(self, digits: str, international: bool) -> bool:
        """+84 90 123 4567 is 090 123 4567: a country code may stand for the leading zero."""
        if len(digits) < _SHORTEST_PHONE:
            return False
        bare = digits.lstrip("0")
        if bare in self._local or bare in self._international:
            return True
        if (international or len(bare) > 10) and not self._local.isdisjoint(_without_code(bare)):
            return True
        return not international and bare in self._national

    @cached_property
    def _unquoted(self) -> str:
        return unquote(self._text)

    @cached_property
    def _amounts(self) -> set[str]:
        numbers = re.findall(_NUMBER, self._text) + re.findall(_SPACED_NUMBER, self._text)
        return {each for number in numbers for each in _readings(number)}

    @cached_property
    def _words(self) -> str:
        return f" {_words(self._text)} "

    def _numbers(self, international: bool) -> set[str]:
        """Every stretch of digit groups that could be a number."""
        numbers = set()
        for run in re.findall(r"\+?\(?\d++(?:[ ./()-]{1,3}\d++)*+", self._text.replace("(0)", "")):
            groups = re.findall(r"\d+", run) if run.startswith("+") == international else []
            for start in range(len(groups)):
                stretches = accumulate(groups[start : start + _LONGEST_PHONE])
                numbers |= {s.lstrip("0") for s in stretches if len(s) >= _SHORTEST_PHONE}
        return numbers

    @cached_property
    def _local(self) -> set[str]:
        return self._numbers(international=False)

    @cached_property
    def _international(self) -> set[str]:
        return self._numbers(international=True)

    @cached_property
    def _national(self) -> set[str]:
        coded = self._international | {number for number in self._local if len(number) > 10}
        return {ending for number in coded for ending in _without_code(number)}


def _without_code(number: str) -> list[str]:
    return [number[length:].lstrip("0") for length in (1, 2, 3)]


def _words(text: str) -> str:
    """Digits stand apart from letters, so that ORD-1001 and ord1001 read alike."""
    plain = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text)
    return " ".join(re.findall(rf"\d+|[{_CJK}]|[^\W\d_{_CJK}]+", plain))


def _occurs(part: str, text: str, not_before: str, not_after: str) -> bool:
    before, after = re.compile(rf"(?:{not_before})\Z"), re.compile(not_after)
    start = text.find(part)
    while start >= 0:
        joined = before.search(text, max(start - 2, 0), start) or after.match(
            text, start + len(part)
        )
        if not joined:
            return True
        start = text.find(part, start + 1)
    return False
