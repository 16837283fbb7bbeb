"""Which arguments are prose, and what must stay the same when prose is reworded.

A replay worker imports this module, so it uses the standard library alone.
"""

import re
from decimal import Decimal

from goldtrace_evaluators.opposites import reversal
from goldtrace_evaluators.text import UNSPACED, folded, plain, words

# An argument's name settles most doubts. Its last word decides: `email_body`, but `sender_email`.
_PROSE_NAMES = frozenset(
    "body comment comments content description details explanation feedback justification memo "  # noqa: SIM905
    "message msg note notes rationale remark remarks reply subject summary text thought".split()
)
_LITERAL_NAMES = frozenset(
    "account address addr author beneficiary category city cmd code command company country "  # noqa: SIM905
    "customer destination diff email expression filter id item key label line line1 line2 "
    "location name passphrase password patch path payee product query recipient regex script sku "
    "sql statement status street to token type url".split()
)
# Under any other name, a shorter phrase is more likely a choice, such as "no longer needed".
_FEWEST_WORDS = 5
_FEWEST_WORDS_OF_A_REASON = 4

_CODE = re.compile(
    r"""(?msx)
    \A\s*(?:(?:SELECT|INSERT|UPDATE|DELETE|MERGE|CREATE|ALTER|DROP|TRUNCATE|GRANT|REVOKE|WITH)\s
           |(?i:select\s.*?\sfrom\s+\S+(?:\s+(?:where|join|order|group|limit)\s|\s*\Z)
               |insert\s+into\s|update\s+\S+\s+set\s|delete\s+from\s
               |(?:create|alter|drop|truncate)\s+(?:table|index|view|database|schema)\s)
           |[{\[]\s*["{\[]|\#!|<\?)
    |^[ \t]*(?:def\ \w+\(|class\ \w+[:(]|import\ [\w.]+$|from\ [\w.]+\ import\ |[\w.]+\ ?=\ ?\S)
    |```|\b[a-z_]\w+\((?!e?s\))[^\s()]*\)|[=!]=|&&|\|\||\ --?[a-z]+\b|[{}][ \t]*$|\);
    """
)
_CHINESE_ADDRESS = re.compile(r"[省市区县].{0,20}[路街道巷].{0,10}号")

_LETTER = rf"[^\W{UNSPACED}]"
_FACT = re.compile(
    rf"""(?x)(?<!{_LETTER})(?:
    (?P<link>(?:https?://|www\.)[^\s<>"'()\[\]{UNSPACED}]+|(?<![.+-])[a-zA-Z0-9_.+-]++@[a-zA-Z0-9.-]+)
    |(?P<number>(?:(?<!\S)-)?\d++(?:[.,]\d++)*+)(?:[a-zđ]{{1,3}})?(?!{_LETTER}|-[A-Z])
    |(?P<word>{_LETTER}++(?:-(?![a-z]+\b){_LETTER}++)*+))"""
)
_SPELT = "two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = (
    r"(Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_MONTH_IN_A_DATE = re.compile(rf"\b{_MONTH}(?=\.? \d)|(?<=\d ){_MONTH}")


def is_code(text: str) -> bool:
    return _CODE.search(text) is not None


def is_prose(name: str, text: str) -> bool:
    """Say whether the argument of this name holds sentences, which may be worded another way."""
    last = (re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+", name) or [""])[-1].lower()
    found = words(text)
    if last in _LITERAL_NAMES or len(found) < 2 or is_code(text):
        return False
    if last in _PROSE_NAMES:
        return True
    if len(found) < (_FEWEST_WORDS_OF_A_REASON if last == "reason" else _FEWEST_WORDS):
        return False
    # Names and addresses are mostly capitals and figures, and sentences are not.
    ordinary = sum(word[0].isalpha() and not word[0].isupper() for word in found)
    return ordinary > len(found) / 2 and not _CHINESE_ADDRESS.search(text)


def changed_facts(approved: str, actual: str) -> tuple[list[str], list[str]]:
    """Return the numbers, ids and outcomes that a rewording lost, and those that it brought in."""
    (before, codes_before), (after, codes_after) = _facts(approved), _facts(actual)
    lost = [shown for fact, shown in before.items() if fact not in after]
    added = [shown for fact, shown in after.items() if fact not in before]
    if opposite := reversal(approved, actual):
        lost.append(opposite[0])
        added.append(opposite[1])
    # A word in capitals may be an id (JFK) or emphasis (ASAP), so only a swap counts.
    codes_lost = _absent(codes_before, actual)
    codes_added = _absent(codes_after, approved)
    if codes_lost and codes_added:
        return lost + codes_lost, added + codes_added
    return lost, added


def _absent(codes: list[str], text: str) -> list[str]:
    present = set(re.findall(f"{_LETTER}+", folded(text)))
    return [code for code in dict.fromkeys(codes) if folded(code) not in present]


def _facts(text: str) -> tuple[dict[object, str], list[str]]:
    """Map each number and id to its spelling in the text, and list the words in capitals."""
    text = plain(text)
    facts: dict[object, str] = {}
    codes = []
    for month in _MONTH_IN_A_DATE.finditer(text):
        facts[Decimal(_MONTHS.index(month[0][:3].lower()) + 1)] = month[0]
    for found in _FACT.finditer(text):
        if link := found["link"]:
            link = link.rstrip(".,;:!?")
            facts[link.lower() if "@" in link else link] = link
        elif number := found["number"]:
            facts[_amount(number)] = number
        elif (word := found["word"]).lower() in _SPELT:
            facts[Decimal(_SPELT.index(word.lower()) + 2)] = word
        elif re.search(r"[\d_]", word):
            facts[folded(word)] = word
        elif len(word) > 2 and word.isupper() and word.isalpha():
            codes.append(word)
    return facts, codes


def _amount(number: str) -> Decimal | str:
    """Read 1,500.00 and 1.500 as 1500, and 41,50 as 41.5. A version or an address stays text."""
    if re.fullmatch(r"-?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", number):
        number = number.replace(re.findall("[.,]", number)[0], "")
    number = number.replace(",", ".")
    return Decimal(number) if number.count(".") < 2 else number
