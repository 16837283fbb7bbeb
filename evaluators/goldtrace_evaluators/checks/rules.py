"""Rules about one value, and about the tools that were called."""

import re
from typing import Any

from goldtrace_evaluators.check import Context, Finding, NoValueError, Rule, Subject, ValueRule
from goldtrace_evaluators.matching import matches
from goldtrace_evaluators.settings import (
    Bounds,
    ContainsSettings,
    LengthSettings,
    OneOfSettings,
    RangeSettings,
    RegexSettings,
    ToolCalledSettings,
)
from goldtrace_evaluators.values import as_text, is_number, parsed, same, show, storable, structured
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.trace import ToolCall, ToolRequest


def _within(number: float, bounds: Bounds, seen: str) -> Finding:
    if bounds.min is not None and number < bounds.min:
        return Finding(False, f"{seen}, below the minimum of {bounds.min:.15g}")
    if bounds.max is not None and number > bounds.max:
        return Finding(False, f"{seen}, above the maximum of {bounds.max:.15g}")
    return Finding(True, f"{seen}, within the range")


class Range(ValueRule[RangeSettings]):
    def test(self, value: Any) -> Finding:
        number = value if self.settings.path else parsed(value)
        if not is_number(number):
            raise NoValueError(f"{self.label} is {show(value)}, not a number")
        return _within(number, self.settings, f"{self.label} is {number}")


class Length(ValueRule[LengthSettings]):
    def test(self, value: Any) -> Finding:
        if isinstance(value, str):
            unit: str = self.settings.unit
            size = len(value.split() if unit == "words" else value)
        elif isinstance(value, list):
            unit, size = "items", len(value)
        else:
            raise NoValueError(f"{self.label} is {show(value)}, not a text or a list")
        return _within(size, self.settings, f"{self.label} has {size} {unit}")


class OneOf(ValueRule[OneOfSettings]):
    def __init__(self, settings: OneOfSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._choices = show(settings.values)

    def test(self, value: Any) -> Finding:
        settings = self.settings
        holds = any(
            matches(value, wanted, settings, whole=not settings.path) for wanted in settings.values
        )
        amount = "one" if holds else "none"
        return Finding(
            holds, f"{self.label} is {show(value)}, matching {amount} of {self._choices}"
        )


class Regex(ValueRule[RegexSettings]):
    def __init__(self, settings: RegexSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._pattern = (
            _compile_linear(settings)
            if context.from_case
            else re.compile(settings.pattern, re.IGNORECASE if settings.ignore_case else 0)
        )

    def test(self, value: Any) -> Finding:
        pattern = self.settings.pattern
        if found := self._pattern.search(storable(as_text(value))):
            return Finding(True, f"{self.label} matches /{pattern}/ at {show(found.group())}")
        return Finding(False, f"{self.label} is {show(value)}, with no match for /{pattern}/")


def _compile_linear(settings: RegexSettings) -> Any:
    """RE2 never backtracks, so a pattern from a data file cannot hang a run."""
    import re2

    options = re2.Options()
    options.case_sensitive = not settings.ignore_case
    options.log_errors = False
    try:
        return re2.compile(storable(settings.pattern), options)
    except re2.error:
        raise GoldtraceError(
            f"{show(settings.pattern)} is not an RE2 pattern; "
            "a case's patterns can have no lookaround or backreference"
        ) from None


class Contains(ValueRule[ContainsSettings]):
    def test(self, value: Any) -> Finding:
        settings = self.settings
        wanted = settings.any or settings.all or [as_text(settings.value)]
        fold = str.lower if settings.ignore_case else str
        text = fold(as_text(value))
        present = [part for part in wanted if fold(part) in text]
        if present and (settings.any or len(present) == len(wanted)):
            return Finding(True, f"{self.label} contains {', '.join(map(show, present))}")
        absent = [part for part in wanted if part not in present]
        return Finding(False, f"{self.label} lacks {', '.join(map(show, absent))}")


class ToolCalled(Rule[ToolCalledSettings]):
    def find(self, subject: Subject) -> Finding:
        name, wanted, trace = self.settings.name, self.settings.arguments, subject.trace
        calls: list[ToolCall | ToolRequest] = [*trace.tool_calls, *trace.retrievals]
        if self.settings.requested:
            replies = [message for call in trace.llm_calls for message in call.output]
            calls = [request for message in replies for request in message.tool_calls]
        given = [structured(call.arguments) for call in calls if call.name == name]
        if not given:
            others = ", ".join(sorted({call.name for call in calls})) or "none"
            return Finding(False, f"{name} was not called (calls: {others})")
        for arguments in given:
            if wanted is None or _includes(arguments, wanted):
                return Finding(True, f"{name} was called with {show(arguments)}")
        return Finding(False, f"{name} was called with {show(given)}, never with {show(wanted)}")


def _includes(given: Any, wanted: Any) -> bool:
    if isinstance(given, dict) and isinstance(wanted, dict):
        return all(key in given and _includes(given[key], wanted[key]) for key in wanted)
    return same(given, wanted)
