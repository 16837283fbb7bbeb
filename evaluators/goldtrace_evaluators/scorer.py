"""Scoring a run with a suite's evaluators, cheapest layer first."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from goldtrace_evaluators.check import Check, Context, Subject, UndecidedError, scored
from goldtrace_evaluators.checks.custom import Python
from goldtrace_evaluators.checks.format import Json, JsonSchema, Pydantic
from goldtrace_evaluators.checks.golden import Equals
from goldtrace_evaluators.checks.rules import Contains, Length, OneOf, Range, Regex, ToolCalled
from goldtrace_evaluators.settings import EvaluatorSettings
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.score import EvaluatorInfo, Layer, Score
from goldtrace_schemas.trace import Trace

_CHECKS: dict[str, type[Check[Any]]] = {
    "json": Json,
    "json_schema": JsonSchema,
    "pydantic": Pydantic,
    "range": Range,
    "length": Length,
    "one_of": OneOf,
    "regex": Regex,
    "contains": Contains,
    "tool_called": ToolCalled,
    "equals": Equals,
    "python": Python,
}


class Scorer:
    def __init__(
        self,
        evaluators: Mapping[str, EvaluatorSettings],
        base_dir: Path,
        cache_dir: Path | None = None,
    ) -> None:
        context = Context(base_dir.resolve())
        self._checks: dict[str, Check[Any]] = {}
        for name, settings in evaluators.items():
            try:
                self._checks[name] = _CHECKS[settings.type](settings, context)
            except GoldtraceError as error:
                raise GoldtraceError(f"evaluator `{name}`: {error}") from error
        self._in_order = sorted(
            self._checks.items(), key=lambda item: get_args(Layer).index(item[1].layer)
        )
        self.info = {
            name: EvaluatorInfo(
                type=check.settings.type,
                layer=check.layer,
                version=fingerprint(check.identity()),
                needs_expected=check.needs_expected,
            )
            for name, check in self._checks.items()
        }
        self.warnings: list[str] = []

    def score(self, case: Case, trace: Trace) -> dict[str, Score]:
        """A score from every evaluator, in the suite's order. Thread-safe, and never raises."""
        subject = Subject(case, trace)
        crash = None if trace.error is None else f"the run failed: {trace.error}"
        malformed = None
        scores = {}
        for name, check in self._in_order:
            is_format = check.layer == "format"
            score = scores[name] = _apply(
                check, subject, crash or (None if is_format else malformed)
            )
            if is_format and score.status == "fail":
                malformed = malformed or f"the output failed the format check `{name}`"
        return {name: scores[name] for name in self._checks}

    def judge_calls(self, case: Case) -> int:
        """How many verdicts one run of this case can need, before the cache and retries."""
        return sum(check.judge_calls(case) for check in self._checks.values())

    def unchecked(self, cases: Iterable[Case]) -> list[str]:
        """Warnings about what the cases ask for and no evaluator reads."""
        types = {info.type for info in self.info.values()}
        counts = {"expected_behavior": 0, "case_checks": 0}
        for case in cases:
            counts["expected_behavior"] += bool(case.expected_behavior)
            counts["case_checks"] += bool(case.checks)
        return [
            f"Nothing reads `{kind.removeprefix('case_')}`, which {count} of the cases set: "
            f"add an evaluator with `type: {kind}`."
            for kind, count in counts.items()
            if count and kind not in types
        ]


def _apply(check: Check[Any], subject: Subject, failure: str | None) -> Score:
    try:
        if reason := check.skip_reason(subject.case):
            return scored("skipped", reason)
        return scored("fail", failure) if failure else check.score(subject)
    except UndecidedError as error:
        return scored("unscored", str(error))
    except Exception as error:
        return scored("unscored", f"the check raised {type(error).__name__}: {error}")
