"""Whether a reworded text says the opposite of the approved one, as far as words alone can show.

A wrong yes fails a right write, so only a plain reversal counts. A judge finds the rest.
A replay worker imports this module, so it uses the standard library alone.
"""

import re
from typing import NamedTuple

from goldtrace_evaluators.text import UNSPACED, folded

_OPPOSITES = [
    (
        "approve approval accept grant eligible qualify allow",
        "deny denial decline reject rejection refuse ineligible disallow",
    ),
    ("succeed success successful successfully pass", "fail failure unsuccessful"),
    ("confirm book", "cancel cancellation"),
    ("enable activate unlock unblock reactivate", "disable deactivate lock block suspend"),
    ("increase raise upgrade", "decrease reduce lower downgrade"),
    ("add", "remove delete"),
    ("available", "unavailable"),
    ("valid", "invalid"),
    ("paid", "unpaid overdue"),
]
_NEGATIONS = frozenset(
    "not no never cannot unable without không chưa nicht kein keine pas não не 不 没 未".split()  # noqa: SIM905
)
# A negation reaches past these to the word that it denies: "has not yet been shipped".
_AUXILIARIES = frozenset(
    "a an the be been being yet able to get going longer have được werden 能 会 有 予".split()  # noqa: SIM905
)
_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+|[.,;:!?]")
_ENDING = re.compile(r"(?<=\w{3})(?:(?<=l)l?(?:ed|ing)|ies|ied|ing|ed|es|e|y|(?<!s)s)$")


def _stem(word: str) -> str:
    return _ENDING.sub("", word).rstrip("l") or word


_SIDES = {
    _stem(word): (topic, side == 0)
    for topic, pair in enumerate(_OPPOSITES)
    for side, listed in enumerate(pair)
    for word in listed.split()
}


class _Claim(NamedTuple):
    stem: str
    affirmed: bool
    shown: str


def reversal(approved: str, actual: str) -> tuple[str, str] | None:
    """Give the words of each text that contradict each other, such as "approved" and "denied"."""
    before, after = _claims(approved), _claims(actual)
    theirs, ours = _outcomes(before), _outcomes(after)
    for topic in sorted(theirs.keys() & ours.keys()):
        if theirs[topic].keys().isdisjoint(ours[topic]):
            return next(iter(theirs[topic].values())), next(iter(ours[topic].values()))
    if found := _denied(before, after):
        return found
    found = _denied(after, before)
    return found and (found[1], found[0])


def _claims(text: str) -> list[_Claim]:
    claims, negation = [], ""
    for word in _WORD.findall(folded(text).replace("n't", " not")):
        if word in _NEGATIONS:
            negation = word
        elif word not in _AUXILIARIES:
            if word.isalnum():
                claims.append(_Claim(_stem(word), not negation, f"{negation} {word}".strip()))
            negation = ""
    return claims


def _outcomes(claims: list[_Claim]) -> dict[int, dict[bool, str]]:
    """Map each pair of opposites to the sides that a text takes, and the words that take them."""
    outcomes: dict[int, dict[bool, str]] = {}
    for claim in claims:
        if claim.stem in _SIDES:
            topic, side = _SIDES[claim.stem]
            outcomes.setdefault(topic, {}).setdefault(side == claim.affirmed, claim.shown)
    return outcomes


def _denied(affirming: list[_Claim], denying: list[_Claim]) -> tuple[str, str] | None:
    """Find a word that one text denies, where the other says the same with no denial in it.

    The texts must be alike otherwise, since "did not arrive on time" may well be "arrived late".
    """
    said = {claim.stem: claim.shown for claim in affirming if claim.affirmed}
    stems = {claim.stem for claim in denying}
    is_alike = len(said.keys() ^ stems) <= len(said.keys() & stems) / 2
    if not is_alike or not all(claim.affirmed for claim in affirming):
        return None
    still_said = {claim.stem for claim in denying if claim.affirmed}
    for claim in denying:
        if claim.stem in said and claim.stem not in still_said:
            return said[claim.stem], claim.shown
    return None
