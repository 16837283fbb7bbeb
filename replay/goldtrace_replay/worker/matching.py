"""Which recorded call answers a call that the candidate makes."""

import functools
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from goldtrace._parameters import Parameters
from goldtrace._values import restore, to_json_value
from goldtrace_replay.worker.messages import RecordedCall
from goldtrace_schemas.canonical import canonical_json
from goldtrace_schemas.errors import GoldtraceError


class Shape:
    """Spells a function's arguments one way, however they were passed or recorded."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._parameters = parameters = Parameters(function)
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

    def key(self, arguments: dict[str, Any], match_on: list[str] | None) -> str:
        whole = self._defaults | arguments
        if match_on is not None:
            whole = {name: whole.get(name) for name in match_on}
        return canonical_json(_whole_numbers_as_integers(whole))

    def recorded_arguments(self, call: RecordedCall) -> dict[str, Any]:
        """Other libraries record what the model asked for, before it was named and validated."""
        if call.by_our_sdk and isinstance(call.arguments, dict):
            return call.arguments
        return {
            name: self._validated(name, value)
            for name, value in self._named(call.arguments).items()
            if name not in self._parameters.ignored
        }

    def _named(self, given: Any) -> dict[str, Any]:
        names = self.names
        if isinstance(given, dict):
            fields_of_sole = len(names) == 1 and given and names[0] not in given
            return {names[0]: given} if fields_of_sole and not self.takes_any_name else given
        positional = given if isinstance(given, list) and len(names) > 1 else [given]
        return dict(zip(names, positional, strict=False))

    def _validated(self, name: str, value: Any) -> Any:
        if name not in self.names:
            return value
        annotation = self._parameters.annotation(name)
        with suppress(GoldtraceError, ValueError):
            if annotation in (int, float) and isinstance(value, str):
                return annotation(value)
            return to_json_value(restore(value, annotation))
        return value


shape_of = functools.lru_cache(maxsize=1024)(Shape)


def _whole_numbers_as_integers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole_numbers_as_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_numbers_as_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


class Remaining:
    """One tool's recorded calls in one case. Each answers once."""

    def __init__(self, calls: list[RecordedCall], shape: Shape, match_on: list[str] | None) -> None:
        self.calls = calls
        self._shape = shape
        self._match_on = match_on
        self._used: set[int] = set()
        self._in_order = deque(range(len(calls)))
        self._for_any = deque(at for at, call in enumerate(calls) if call.arguments is None)

    @functools.cached_property
    def _by_key(self) -> dict[str, deque[int]]:
        by_key: dict[str, deque[int]] = {}
        for at, call in enumerate(self.calls):
            if call.arguments is not None:
                key = self._shape.key(self._shape.recorded_arguments(call), self._match_on)
                by_key.setdefault(key, deque()).append(at)
        return by_key

    def matching(self, arguments: dict[str, Any]) -> RecordedCall | None:
        """A call written without arguments fits any, and the last such one never runs out."""
        key = self._shape.key(arguments, self._match_on)
        if found := self._take(self._by_key.get(key, deque())):
            return found
        if not self._for_any:
            return None
        at = self._for_any.popleft() if len(self._for_any) > 1 else self._for_any[0]
        return self.calls[at]

    def next(self) -> RecordedCall | None:
        return self._take(self._in_order)

    def unused(self) -> list[RecordedCall]:
        return [call for at, call in enumerate(self.calls) if at not in self._used]

    def _take(self, positions: deque[int]) -> RecordedCall | None:
        while positions:
            if (at := positions.popleft()) not in self._used:
                self._used.add(at)
                return self.calls[at]
        return None
