"""The built-in kinds of value. Every expression here takes time linear in its text.

Each detector has a `hint`, for RE2, that matches wherever the detector could, also through
escapes. Text without a hint is never looked at again, which is what keeps ingest fast.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from goldtrace_traces.redaction.escapes import Edit, Unescaped
from goldtrace_traces.redaction.stand_ins import StandIns, passes_luhn

# Takes the text, the name of the attribute or key that holds it, and the stand-ins.
Finder = Callable[[str, str, StandIns], Iterator[Edit]]


@dataclass(frozen=True)
class Detector:
    hint: str
    find: Finder
    # Quoted values are sought at each level of escaping, since a quote only ends its own level's.
    at_every_level: bool = False


# A printable ASCII character as an escape may hide anything. Go writes <, > and & so, harmlessly.
HIDDEN_TEXT_HINT = r"\\u00(?i:2[0-57-9a-f]|3[0-9abdf]|[4-7][0-9a-f])"

# No hint matches across a space that a short, lower-case word follows. So text can be cut there.
HINT_BOUNDARY = re.compile(r" [a-z]{1,5} ")

_BLANKS_HINT = r"(?:\s|\\+(?:[nrtf]|u000.))"

_TOKEN_PREFIXES = (
    r"sk-(?:proj-|ant-|or-|lf-|svcacct-|admin-)?|[sr]k_(?:live|test)_|whsec_|gh[pousr]_"
    r"|github_pat_|glpat-|xox[abeprs]-|xapp-|ya29\.|hf_|gsk_|xai-|pplx-|r8_|npm_|pypi-"
    r"|lsv2_(?:pt|sk)_|tvly-|pcsk_|shpat_|dop_v1_"
)
_TOKEN = re.compile(
    rf"(?<![A-Za-z0-9])(?:(?:{_TOKEN_PREFIXES})([\w-]{{16,}})"
    r"|AIza([\w-]{35})(?![\w+/=-])"
    r"|(?:AKIA|ASIA)([A-Z0-9]{16})(?![A-Za-z0-9])"
    r"|(?<![_-])(eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*)"
    r"|(SG\.[\w-]{22}\.[\w-]{43}))",
    re.ASCII,
)
_WORDS = re.compile(r"(?:(?:[a-z]{1,14}|[0-9]{1,4})(?:[-_]|\Z))+")


def _tokens(text: str, name: str, stand_ins: StandIns) -> Iterator[Edit]:
    for match in _TOKEN.finditer(text):
        group = match.lastindex or 0
        if not _WORDS.fullmatch(match[group]):  # sk-learn-for-beginners, hf_hub_download_url
            start, end = match.span(group)
            kept = 3 if match[group].startswith("eyJ") else 0
            yield start + kept, end, stand_ins.secret(text[start + kept : end])


def _secret_after(expression: str, looks_random: bool = False) -> Finder:
    """Finds the secret that is the expression's first group."""
    pattern = re.compile(expression, re.ASCII)

    def find(text: str, name: str, stand_ins: StandIns) -> Iterator[Edit]:
        for match in pattern.finditer(text):
            value = (match[1] or "").rstrip().rstrip(".")
            if value and (not looks_random or len(value) >= 24 or _looks_random(value)):
                yield match.start(1), match.start(1) + len(value), stand_ins.secret(value)

    return find


def _looks_random(value: str) -> bool:
    return len(value) >= 6 and any(map(str.isdigit, value))


_SECRET_NAMES = (
    r"authorization|cookie|password|passwd|passphrase|secret"
    r"|(?:api|secret|private|secret[-_]?access|subscription)[-_]?key"
    r"|(?:access|refresh|id|auth|session|api|bearer|security|bot)[-_]?token"
)
_NOT_A_CREDENTIAL = (
    r"(?<!prior[-_ ])(?<!pre[-_])(?<!pre)(?<!reset[-_ ])(?<!forgot[-_ ])"
    r"(?!(?<=val)id|(?<=pa)id)"  # invalid_token, paid_token
)
_NAME = rf"{_NOT_A_CREDENTIAL}(?:{_SECRET_NAMES})"
_NAMED_HINT = rf"""(?i:{_SECRET_NAMES})[\\"']*{_BLANKS_HINT}*[:=]"""
SECRET_NAME = re.compile(rf"{_NAME}\Z", re.ASCII | re.IGNORECASE)
_QUOTED = re.compile(
    rf"""{_NAME}["']?\s*+[:=]\s*+(?:\[\s*+)?"""
    r"""(?:"([^"\\\n]*(?:\\.[^"\\\n]*)*)|'([^'"\n]*))""",
    re.ASCII | re.IGNORECASE,
)
_UNQUOTED = r"""[^\s"'\\&,;<>()\[\]{}]"""
_FLAGS = ("true", "false", "yes", "no", "none", "null")
_SCHEME = re.compile(r"(?:bearer|basic|token|digest) +", re.IGNORECASE)


def named_secret(value: str, stand_ins: StandIns) -> tuple[int, str] | None:
    """For a value whose name says that it is secret: how much to keep, and what follows."""
    scheme = _SCHEME.match(value)
    kept = scheme.end() if scheme else 0
    secret = Unescaped(value[kept:]).plain
    if secret.lower() in _FLAGS or not any(map(str.isalnum, secret)):
        return None
    return kept, stand_ins.secret(secret)


def _quoted_secrets(text: str, name: str, stand_ins: StandIns) -> Iterator[Edit]:
    for match in _QUOTED.finditer(text):
        start, end = match.span(match.lastindex or 0)
        if found := named_secret(text[start:end], stand_ins):
            yield start + found[0], end, found[1]


# Fewer digits are more likely a flag or a count than a PIN.
LEAST_SECRET_NUMBER = 1000
_NAMED_NUMBER = re.compile(
    rf"""{_NAME}["']\s*+:\s*+([1-9][0-9]{{3,}}+)(?![\w.])""", re.ASCII | re.IGNORECASE
)


def _named_numbers(text: str, name: str, stand_ins: StandIns) -> Iterator[Edit]:
    for match in _NAMED_NUMBER.finditer(text):
        yield *match.span(1), stand_ins.number(match[1])


_NUMBER_START = r"(?<![A-Za-z0-9_+])(?<![0-9][.-])"
_NUMBER_END = r"(?![A-Za-z0-9_]|[.-][0-9])"
_NUMBER_START_HINT = r"(?:[^0-9.]|[^0-9]\.|\\u[0-9a-fA-F]{4}\.?)"
# Looks ahead without consuming, so that a false start does not hide a card that overlaps it.
_CARD = re.compile(
    rf"{_NUMBER_START}(?=([2-6](?:\d{{13,18}}|\d{{3}}([ -])\d{{4}}\2\d{{4}}\2\d{{4}}"
    rf"|\d{{3}}([ -])\d{{6}}\3\d{{4,5}})){_NUMBER_END})",
    re.ASCII,
)
_ISSUED = re.compile(
    r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[0689]\d{12}|62\d{17}", re.ASCII
)
CARD_NAME = re.compile(r"card|(?<![a-z])(?:cc|pan)(?![a-z])", re.IGNORECASE)
_LABEL_OF_AN_ID = re.compile(
    r"(?:(?<![A-Za-z])(?i:ids?|at|ts|ns|time|timestamp|order|invoice|tracking|imei|serial|sku)"
    r"|[a-z](?:Ids?|IDs?|At|Time))(?i:[ _]?(?:no|number))?[\s\"':=#.\[]*\Z"
)
_BEFORE_A_JSON_NUMBER = re.compile(r'(?:"\s*:|\[)\s*-?\Z')
# A row of CSV has commas too, so a number in a list needs numbers on both sides, or the list's end.
_AFTER_A_NUMBER = re.compile(r"[0-9],\s*-?\Z")
_LIST_GOES_ON = re.compile(r"\s*(?:\]|,\s*-?[0-9.]+\s*[,\]])")


def _is_an_id(match: re.Match[str], name: str) -> bool:
    """A plain run of digits under such a label, or as a JSON number, is not taken for personal."""
    text, (start, end) = match.string, match.span(1)
    before = text[max(start - 32, 0) : start] or name[-32:]
    if CARD_NAME.search(before):
        return False
    in_a_list = _AFTER_A_NUMBER.search(before) and _LIST_GOES_ON.match(text, end)
    return bool(in_a_list or _LABEL_OF_AN_ID.search(before) or _BEFORE_A_JSON_NUMBER.search(before))


def _digits(value: str) -> str:
    return "".join(filter(str.isdigit, value))


def _digit_edits(match: re.Match[str], digits: str) -> Iterator[Edit]:
    places = [index for index in range(*match.span(1)) if match.string[index].isdigit()]
    return ((place, place + 1, digit) for place, digit in zip(places, digits, strict=True))


def _cards(text: str, name: str, stand_ins: StandIns) -> Iterator[Edit]:
    for match in _CARD.finditer(text):
        digits = _digits(match[1])
        is_card = _ISSUED.fullmatch(digits) and passes_luhn(digits)
        if is_card and not (match[1].isdigit() and _is_an_id(match, name)):
            yield from _digit_edits(match, stand_ins.card(digits))


_PHONE = re.compile(
    rf"{_NUMBER_START}(\+[1-9](?![0-9]{{0,2}}\.[0-9]{{5}})(?:[ .-]?\(\d{{1,4}}\)|[ .-]?\d){{5,14}}"
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"
    r"|0[1-9](?:[ .-]?\d){8,9}|\(0\d{1,4}\)(?:[ .-]?\d){6,8}"
    rf"|1[3-9]\d[ -]?\d{{4}}[ -]?\d{{4}}){_NUMBER_END}",
    re.ASCII,
)
_DATE = re.compile(r"\d\d[.-]\d\d[.-]\d{4} ")


def _phones(text: str, name: str, stand_ins: StandIns) -> Iterator[Edit]:
    for match in _PHONE.finditer(text):
        digits = _digits(match[1])
        is_phone = len(digits) >= 8 and not _DATE.match(match[1])
        if is_phone and not (match[1].isdigit() and _is_an_id(match, name)):
            yield from _digit_edits(match, stand_ins.phone(digits))


# Latin letters only: Chinese puts no space between an address and the words before it.
_LATIN = "A-Za-z0-9\u00c0-\u024f\u1e00-\u1eff"
_EMAIL = re.compile(
    rf"(?<![{_LATIN}._%+-])[._%+-]*+([{_LATIN}][{_LATIN}._%+-]*+)"
    rf"@(?=((?:[{_LATIN}-]{{1,63}}\.){{1,8}}[A-Za-z]{{2,24}}))"
)


def _emails(text: str, name: str, stand_ins: StandIns) -> Iterator[Edit]:
    for match in _EMAIL.finditer(text):
        yield *match.span(1), stand_ins.mailbox(match[1], match[2])


# Shapes come before names, so that a key has one stand-in wherever it appears.
SECRETS = (
    Detector(
        "PRIVATE KEY",
        _secret_after(
            r"-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----\s*"
            r"([\w+/=:,.\s]*(?:-(?!----)[\w+/=:,.\s]*)*)"
        ),
    ),
    Detector(
        rf"(?:{_TOKEN_PREFIXES})[\w-]{{16}}|A[KS]IA[A-Z0-9]{{16}}|(?:eyJ|AIza|SG\.)[\w-]{{8}}",
        _tokens,
    ),
    Detector(
        r"(?i:bearer) +[\w.~+/=\\-]{6}",
        _secret_after(r"\b(?i:bearer) +([\w.~+/=-]{6,})", looks_random=True),
    ),
    Detector(
        r":\\*/\\*/[^\s/@]*:[^\s/]*@",
        _secret_after(r"""://[^\s:/@"']*+:([^\s/?#"\\]+)@"""),
    ),
    Detector(_NAMED_HINT, _quoted_secrets, at_every_level=True),
    Detector(_NAMED_HINT, _named_numbers),
    Detector(
        _NAMED_HINT,
        _secret_after(r"(?i)authorization: *+(?:basic|bearer|token) +([\w.~+/=-]{8,})"),
    ),
    Detector(
        _NAMED_HINT,
        _secret_after(r"""(?i)\bcookie: *+([\w.-]++=[^\s;"'\\]*+(?:; *+[\w.-]++=[^\s;"'\\]*+)*)"""),
    ),
    # A token in a URL (Go escapes its &), and the keys in Azure's connection strings.
    Detector(
        r"(?:[?&]|u0026)token=|(?:Account|SharedAccess)Key=",
        _secret_after(
            r"(?:[?&]token|(?:Account|SharedAccess)Key)=([\w.~+/=%-]{16,})", looks_random=True
        ),
    ),
    Detector(
        _NAMED_HINT,
        # Without a digit, or with a bracket, it is more likely prose or code than a password.
        _secret_after(
            rf"(?i){_NAME} *+[:=] *+(?:{_UNQUOTED}*+[(\[]|({_UNQUOTED}{{6,}}))",
            looks_random=True,
        ),
    ),
    Detector(rf"{_NUMBER_START_HINT}[2-6](?:[ -]?\d){{13}}", _cards),
)
EMAILS = Detector("@", _emails)
PHONES = Detector(r"\d(?:[ .()-]{0,3}\d){7}", _phones)
