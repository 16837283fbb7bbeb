"""Rules about one value, and about the tools that were called."""

import unicodedata
from typing import Any, Literal, Self

from pydantic import Field, FiniteFloat, JsonValue, model_validator

from goldtrace_evaluators.check import Context, Finding, NoValueError, Rule, Subject, ValueRule
from goldtrace_evaluators.fields import (
    Pattern,
    Text,
)
from goldtrace_evaluators.matching import matches
from goldtrace_evaluators.patterns import linear_search, python_search
from goldtrace_evaluators.registry import evaluator
from goldtrace_evaluators.settings import Comparing, Negatable, OnValue
from goldtrace_evaluators.text import comparable, words
from goldtrace_evaluators.values import (
    is_number,
    parsed,
    same,
    searched_text,
    show,
    structured,
)
from goldtrace_schemas.trace import ToolCall, ToolRequest


class Bounds(OnValue):
    min: FiniteFloat | None = Field(None, description="Lowest allowed, inclusive.")
    max: FiniteFloat | None = Field(None, description="Highest allowed, inclusive.")

    @model_validator(mode="after")
    def _has_bounds(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max; swap them")
        return self


def _within(number: float, bounds: Bounds, seen: str) -> Finding:
    if bounds.min is not None and number < bounds.min:
        return Finding(False, f"{seen}, below the minimum of {bounds.min:.15g}")
    if bounds.max is not None and number > bounds.max:
        return Finding(False, f"{seen}, above the maximum of {bounds.max:.15g}")
    return Finding(True, f"{seen}, within the range")


class RangeSettings(Bounds):
    """A number lies between bounds."""

    type: Literal["range"]


@evaluator(RangeSettings)
class Range(ValueRule[RangeSettings]):
    in_cases = True
    instant = True

    def test(self, value: Any) -> Finding:
        number = value if self.settings.path else parsed(value)
        if not is_number(number):
            raise NoValueError(f"{self.label} is {show(value)}, not a number")
        return _within(number, self.settings, f"{self.label} is {number}")


class LengthSettings(Bounds):
    """A text's or list's length lies between bounds."""

    type: Literal["length"]
    unit: Literal["characters", "words"] = Field("characters", description="Lists count items.")


@evaluator(LengthSettings)
class Length(ValueRule[LengthSettings]):
    in_cases = True
    instant = True

    def test(self, value: Any) -> Finding:
        if isinstance(value, str):
            unit: str = self.settings.unit
            size = len(words(value) if unit == "words" else unicodedata.normalize("NFC", value))
        elif isinstance(value, list):
            unit, size = "items", len(value)
        else:
            raise NoValueError(f"{self.label} is {show(value)}, not a text or a list")
        return _within(size, self.settings, f"{self.label} has {size} {unit}")


class OneOfSettings(OnValue, Comparing):
    """A value is one of those listed."""

    type: Literal["one_of"]
    values: list[JsonValue] = Field(min_length=1, description="The accepted values.")


@evaluator(OneOfSettings)
class OneOf(ValueRule[OneOfSettings]):
    in_cases = True
    instant = True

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


class RegexSettings(OnValue):
    """A regular expression is found in the text."""

    type: Literal["regex"]
    pattern: Pattern = Field(description="Searched anywhere; anchor it with ^ and $.")
    ignore_case: bool = Field(False, description="Treat upper and lower case alike.")


@evaluator(RegexSettings)
class Regex(ValueRule[RegexSettings]):
    in_cases = True

    def __init__(self, settings: RegexSettings, context: Context) -> None:
        super().__init__(settings, context)
        compile_search = linear_search if context.from_case else python_search
        self._search = compile_search(settings.pattern, settings.ignore_case)

    def test(self, value: Any) -> Finding:
        pattern = self.settings.pattern
        if (found := self._search(searched_text(value))) is not None:
            return Finding(True, f"{self.label} matches /{pattern}/ at {show(found)}")
        return Finding(False, f"{self.label} is {show(value)}, with no match for /{pattern}/")


class ContainsSettings(OnValue):
    """The text contains given texts."""

    type: Literal["contains"]
    value: Text | None = Field(None, description="A text that must appear.")
    any: list[Text] | None = Field(None, min_length=1, description="At least one must appear.")
    all: list[Text] | None = Field(None, min_length=1, description="Every one must appear.")
    ignore_case: bool = Field(False, description="Treat upper and lower case alike.")

    @model_validator(mode="after")
    def _has_one_list(self) -> Self:
        if [self.value, self.any, self.all].count(None) != 2:
            raise ValueError("give exactly one of value, any and all")
        return self


@evaluator(ContainsSettings)
class Contains(ValueRule[ContainsSettings]):
    in_cases = True
    instant = True

    def test(self, value: Any) -> Finding:
        settings = self.settings
        wanted = settings.any or settings.all or [searched_text(settings.value)]
        text = comparable(searched_text(value), settings.ignore_case)
        present = [part for part in wanted if comparable(part, settings.ignore_case) in text]
        if present and (settings.any or len(present) == len(wanted)):
            return Finding(True, f"{self.label} contains {', '.join(map(show, present))}")
        absent = [part for part in wanted if part not in present]
        return Finding(False, f"{self.label} lacks {', '.join(map(show, absent))}")


class ToolCalledSettings(Negatable):
    """The workflow called a tool or retriever."""

    type: Literal["tool_called"]
    name: Text = Field(description="The tool's name.")
    arguments: JsonValue = Field(None, description="Arguments that the call must include.")
    requested: bool = Field(False, description="Read what the model asked for, not what ran.")


@evaluator(ToolCalledSettings)
class ToolCalled(Rule[ToolCalledSettings]):
    in_cases = True
    instant = True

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
