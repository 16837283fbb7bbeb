"""Which of a case's recorded calls is the call that the candidate makes."""

import functools
import json
import re
from collections import deque
from collections.abc import Callable, Iterator, Reversible
from contextlib import suppress
from itertools import chain
from typing import Any

from goldtrace_replay.worker.messages import RecordedCall
from goldtrace_replay.worker.sdk import Parameters, restore, to_json_value
from goldtrace_replay.worker.stand_ins import has_stand_in
from goldtrace_schemas.canonical import canonical_json
from goldtrace_schemas.errors import GoldtraceError

Arguments = dict[str, Any]


class Shape:
    """Spells a function's arguments one way, however they were passed or recorded."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.parameters = parameters = Parameters(function)
        named = {
            name: parameter
            for name, parameter in parameters.signature.parameters.items()
            if name not in parameters.ignored and name != parameters.keywords
        }
        self.names = list(named)
        self.takes_any_name = parameters.keywords is not None
        self._defaults = {
            name: to_json_value(parameter.default)
            for name, parameter in named.items()
            if parameter.default is not parameter.empty
        }
        self.annotation = functools.cache(parameters.annotation)

    def compared(self, arguments: Arguments, match_on: list[str] | None = None) -> Arguments:
        """Give the arguments that must agree, with the defaults filled in."""
        whole = self._defaults | arguments
        if match_on is not None:
            whole = {name: whole.get(name) for name in match_on}
        return {name: whole_numbers_as_integers(value) for name, value in whole.items()}

    def recorded_arguments(self, call: RecordedCall) -> Arguments:
        """Other libraries record what the model asked for, before it was named and validated."""
        if call.source_hash and isinstance(call.arguments, dict):
            return call.arguments
        return {
            name: self._validated(name, value)
            for name, value in self._named(call.arguments).items()
            if name not in self.parameters.ignored
        }

    def _named(self, given: Any) -> Arguments:
        names = self.names
        if isinstance(given, dict):
            fields_of_sole = len(names) == 1 and given and names[0] not in given
            return {names[0]: given} if fields_of_sole and not self.takes_any_name else given
        positional = given if isinstance(given, list) and len(names) > 1 else [given]
        return dict(zip(names, positional, strict=False))

    def _validated(self, name: str, value: Any) -> Any:
        if name not in self.names:
            return value
        annotation = self.annotation(name)
        with suppress(GoldtraceError, ValueError):
            if annotation in (int, float) and isinstance(value, str):
                return annotation(value)
            return to_json_value(restore(value, annotation))
        return value


shape_of = functools.lru_cache(maxsize=1024)(Shape)


def whole_numbers_as_integers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: whole_numbers_as_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [whole_numbers_as_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def words_in(arguments: Arguments) -> set[str]:
    return set(re.findall(r"\w+", json.dumps(arguments, ensure_ascii=False).lower()))


class CaseCalls:
    """One tool's recorded calls in one attempt, and which of them have answered.

    The `take` methods are given arguments as `Shape.compared` spells them. Each returns the
    earliest unused call that fits and marks it used, or returns None.
    """

    def __init__(self, calls: list[RecordedCall], shape: Shape, match_on: list[str] | None) -> None:
        self.calls = calls
        # By position. A call written by hand may have no arguments, and then fits any.
        self.arguments = {
            at: shape.compared(shape.recorded_arguments(call), match_on)
            for at, call in enumerate(calls)
            if call.arguments is not None
        }
        self._unused = dict.fromkeys(range(len(calls)))
        self._for_any = deque(at for at in self._unused if at not in self.arguments)
        self._by_key: dict[str, deque[int]] = {}
        for at, arguments in self.arguments.items():
            self._by_key.setdefault(canonical_json(arguments), deque()).append(at)
        self.has_stand_ins = any(map(has_stand_in, self._by_key))
        self._last = {key: positions[-1] for key, positions in self._by_key.items()}

    def take_equal(self, arguments: Arguments, *, repeats: bool) -> RecordedCall | None:
        """With `repeats`, the last of several equal calls never runs out."""
        key = canonical_json(arguments)
        waiting = self._by_key.get(key, ())
        while waiting:
            if (at := self._by_key[key].popleft()) in self._unused:
                return self._take(at)
        return self.calls[self._last[key]] if repeats and key in self._last else None

    def take_for_any(self, *, repeats: bool) -> RecordedCall | None:
        if not self._for_any:
            return None
        stays = repeats and len(self._for_any) == 1
        return self._take(self._for_any[0] if stays else self._for_any.popleft())

    def take_fitting(
        self, arguments: Arguments, fits: Callable[[Arguments], bool], *, repeats: bool
    ) -> RecordedCall | None:
        """With `repeats`, a used call may answer again.

        The calls that share the rarest word with `arguments` are asked first. One of them nearly
        always fits, so a case with many calls takes time in proportion to their number.
        """
        holding = (self._by_word.get(word) for word in sorted(words_in(arguments)))
        likely = min(filter(None, holding), key=len, default=[])
        for at in chain(self._in_turn(likely, repeats), self._in_turn(self.arguments, repeats)):
            if fits(self.arguments[at]):
                return self._take(at)
        return None

    def take_next(self) -> RecordedCall | None:
        return next(map(self._take, self._unused), None)

    @functools.cached_property
    def _by_word(self) -> dict[str, list[int]]:
        by_word: dict[str, list[int]] = {}
        for at, arguments in self.arguments.items():
            for word in words_in(arguments):
                by_word.setdefault(word, []).append(at)
        return by_word

    def _in_turn(self, positions: Reversible[int], with_used: bool) -> Iterator[int]:
        yield from (at for at in positions if at in self._unused)
        if with_used:
            yield from (at for at in reversed(positions) if at not in self._unused)

    def _take(self, at: int) -> RecordedCall:
        self._unused.pop(at, None)
        return self.calls[at]
