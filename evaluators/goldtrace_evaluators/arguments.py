"""Whether a tool call's arguments are those of an approved call.

The `actions` evaluator and the replay worker both ask this, and must agree: a write gets its
recorded result only if it would pass as that write. So this module uses the standard library alone.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from goldtrace_evaluators.generated import looks_generated, same_moment
from goldtrace_evaluators.prose import changed_facts, is_code, is_prose
from goldtrace_evaluators.stand_ins import STAND_IN
from goldtrace_evaluators.text import folded, plain, words
from goldtrace_evaluators.values import MISSING, as_json, is_number, parsed, same, structured
from goldtrace_schemas.wording import as_text

# How one tool's arguments are compared, as plain JSON. A key is an argument's name, or a dotted
# path into it without list positions (`flights.date`), and covers all that lies below it. A value
# is `ignore`, `exact`, `prose`, `judge`, `ignore_case`, `any_order` or `{"tolerance": 0.01}`.
ArgumentRules = Mapping[str, Any]

_ROUNDING = 1e-14  # 0.1 + 0.2 is 0.3


class Difference(NamedTuple):
    path: tuple[str | int, ...]  # the keys and list positions that lead to the value
    approved: Any  # `MISSING` where that side has no such value
    actual: Any

    @property
    def argument(self) -> str:
        """The path as a rule names it."""
        return _dotted(self.path)

    @property
    def name(self) -> str:
        return self.argument.rpartition(".")[2]


def same_arguments(approved: Any, actual: Any, rules: ArgumentRules | None = None) -> bool:
    return next(differences(approved, actual, rules), None) is None


def same_write(recorded: Any, new: Any, sources: Any, rules: ArgumentRules | None = None) -> bool:
    """Decide whether a write may have a recorded write's result, before any baseline is known.

    `sources` is any JSON value that holds the case's input and what its reads returned. A value
    that is not found there may differ if it looks generated, or if it was redacted: only the
    evaluator can settle those.
    """
    known = None
    for each in differences(recorded, new, rules):
        if each.actual is MISSING or (rules or {}).get(each.argument) == "exact":
            return False
        unsettled = STAND_IN.findall(as_json(each.approved))
        if same_moment(each.name, each.approved, each.actual) or (
            any(looks_generated(each.name, value) for value in (each.approved, each.actual))
        ):
            unsettled.append(str(each.approved))
        if not unsettled or each.approved is MISSING:
            return False
        known = known or as_text(sources)
        if all(value in known for value in unsettled):
            return False
    return True


def differences(
    approved: Any, actual: Any, rules: ArgumentRules | None = None
) -> Iterator[Difference]:
    """Yield each value that differs, in the approved call's order.

    An approved call without arguments (None) fits any. An absent argument equals a null one. Prose
    may be reworded if its numbers, ids and outcome agree. No judge is asked here: `judge` reads as
    `prose`.
    """
    if approved is not None:
        given = {} if actual is None else structured(actual)
        yield from _compare(structured(approved), given, (), rules or {}, None)


def rewordings(approved: Any, actual: Any, rules: ArgumentRules) -> Iterator[Difference]:
    """Yield each text that passes as prose in other words, unless its rule is `prose`."""
    strict = {"": "exact"} | {p: "exact" if rule == "judge" else rule for p, rule in rules.items()}
    wrong = {each.path for each in differences(approved, actual, rules)}
    return (each for each in differences(approved, actual, strict) if each.path not in wrong)


def rule_of(argument: str, rules: ArgumentRules) -> Any:
    """Give the rule for this argument, or for the nearest one that it is a part of."""
    while argument and argument not in rules:
        argument = argument.rpartition(".")[0]
    return rules.get(argument)


def _compare(
    approved: Any, actual: Any, path: tuple[str | int, ...], rules: ArgumentRules, rule: Any
) -> Iterator[Difference]:
    rule = rules.get(_dotted(path), rule) if rules else rule
    if rule == "ignore":
        return
    if isinstance(approved, dict) and isinstance(actual, dict):
        for key in approved | actual:
            pair = approved.get(key, MISSING), actual.get(key, MISSING)
            yield from _compare(*pair, (*path, str(key)), rules, rule)
    elif isinstance(approved, list) and isinstance(actual, list) and len(approved) == len(actual):
        if rule == "any_order":
            actual = _in_approved_order(approved, actual, path, rules)
        for position, pair in enumerate(zip(approved, actual, strict=True)):
            yield from _compare(*pair, (*path, position), rules, rule)
    elif not _same_value(approved, actual, _dotted(path).rpartition(".")[2], rule):
        yield Difference(path, approved, actual)


def _in_approved_order(
    approved: list[Any], actual: list[Any], path: tuple[str | int, ...], rules: ArgumentRules
) -> list[Any]:
    left = list(actual)
    placed = []
    for wanted in approved:
        fits = (not any(_compare(wanted, each, (*path, 0), rules, "any_order")) for each in left)
        position = next((at for at, fit in enumerate(fits) if fit), None)
        placed.append(MISSING if position is None else left.pop(position))
    return [left.pop(0) if each is MISSING else each for each in placed]


def _same_value(approved: Any, actual: Any, name: str, rule: Any) -> bool:
    if isinstance(approved, str) and isinstance(actual, str):
        return approved == actual or _same_text(approved, actual, name, rule)
    if is_number(approved) or is_number(actual):
        # Some libraries record what the model asked for, before "41.5" was read as a number.
        approved, actual = parsed(approved), parsed(actual)
    if is_number(approved) and is_number(actual):
        if isinstance(approved, float) and isinstance(actual, float):  # noqa: SIM102
            if math.isclose(approved, actual, rel_tol=_ROUNDING):
                return True
        return same(approved, actual, rule["tolerance"] if isinstance(rule, Mapping) else 0)
    approved, actual = (None if each is MISSING else each for each in (approved, actual))
    return type(approved) is type(actual) and repr(approved) == repr(actual)


def _same_text(approved: str, actual: str, name: str, rule: Any) -> bool:
    if rule == "ignore_case":
        return folded(approved) == folded(actual)
    if rule in ("prose", "judge") or (rule != "exact" and is_prose(name, approved)):
        says_something = len(words(actual)) >= min(2, len(words(approved)))
        return says_something and changed_facts(approved, actual) == ([], [])
    # A curly quote reads as a straight one to a person, but not to a database.
    return plain(approved) == plain(actual) and not is_code(approved)


def _dotted(path: tuple[str | int, ...]) -> str:
    return ".".join(step for step in path if isinstance(step, str))
