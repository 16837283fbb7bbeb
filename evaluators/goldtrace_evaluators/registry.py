"""Which class scores each evaluator type."""

from typing import Any

from goldtrace_evaluators.check import Check, Context
from goldtrace_evaluators.checks.case_checks import CaseChecks
from goldtrace_evaluators.checks.condition import Condition
from goldtrace_evaluators.checks.custom import Python
from goldtrace_evaluators.checks.format import Json, JsonSchema, Pydantic
from goldtrace_evaluators.checks.golden import Equals
from goldtrace_evaluators.checks.grounding import Grounded, Mentions
from goldtrace_evaluators.checks.judged import ExpectedBehavior, Judge
from goldtrace_evaluators.checks.language import Language
from goldtrace_evaluators.checks.rules import Contains, Length, OneOf, Range, Regex, ToolCalled
from goldtrace_evaluators.settings import EvaluatorSettings

_CHECKS: dict[str, type[Check[Any]]] = {
    "json": Json,
    "json_schema": JsonSchema,
    "pydantic": Pydantic,
    "range": Range,
    "length": Length,
    "one_of": OneOf,
    "regex": Regex,
    "contains": Contains,
    "language": Language,
    "mentions": Mentions,
    "grounded": Grounded,
    "tool_called": ToolCalled,
    "condition": Condition,
    "python": Python,
    "equals": Equals,
    "expected_behavior": ExpectedBehavior,
    "case_checks": CaseChecks,
    "judge": Judge,
}


def build_check(settings: EvaluatorSettings, context: Context) -> Check[Any]:
    return _CHECKS[settings.type](settings, context)
