"""The checks that a case carries. They are data: no code, file or endpoint can be named."""

import json
from dataclasses import replace
from functools import cache, lru_cache
from typing import Annotated, Any, Literal

from pydantic import TypeAdapter, ValidationError

from goldtrace_evaluators.check import (
    Check,
    Context,
    Subject,
    UndecidedError,
    apply_check,
    cheapest_first,
    scored,
)
from goldtrace_evaluators.checks.judged import JudgeSettings, Question, judge_identity
from goldtrace_evaluators.fields import (
    FROM_CASE,
)
from goldtrace_evaluators.judging.endpoint import Endpoint
from goldtrace_evaluators.judging.verdict import CASE_RUBRIC, CRITERIA
from goldtrace_evaluators.registry import any_settings, evaluator, evaluators
from goldtrace_evaluators.settings import Settings
from goldtrace_evaluators.unsupported import UNSUPPORTED, lost_checks
from goldtrace_schemas.canonical import canonical_json, content_hash
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError, describe_invalid
from goldtrace_schemas.score import Score


def _case_settings() -> list[type[Settings]]:
    return [*(settings for settings, check in evaluators().items() if check.in_cases), Question]


CaseCheckSettings = Annotated[Settings, any_settings(_case_settings)]


@cache
def _adapter() -> TypeAdapter[CaseCheckSettings]:
    return TypeAdapter(CaseCheckSettings)


class CaseChecksSettings(Endpoint):
    """Every check that the case itself carries passes. Only their rubrics need a model."""

    type: Literal["case_checks"]


@evaluator(CaseChecksSettings)
class CaseChecks(Check[CaseChecksSettings]):
    case_field = "checks"
    layer = "golden"
    needs_expected = True

    def __init__(self, settings: CaseChecksSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._context = replace(context, from_case=True)
        self._built = lru_cache(maxsize=4096)(self._build)

    def identity(self) -> dict[str, Any]:
        questions = " ".join([CASE_RUBRIC, *CRITERIA.values()])
        judge = self.settings.model and judge_identity(self.settings, questions)
        return {"type": "case_checks", "judge": judge}

    def skip_reason(self, case: Case) -> str | None:
        try:
            checks = self.checks_of(case.checks)
        except GoldtraceError:
            return None
        if all(check.skip_reason(case) for check in checks) and not lost_checks(case):
            return "the case has no checks of its own that apply"
        return None

    def judge_calls(self, case: Case) -> int:
        return sum(raw.get("type") == "judge" for raw in case.checks) if self.settings.model else 0

    def score(self, subject: Subject) -> Score:
        try:
            checks = self.checks_of(subject.case.checks)
        except GoldtraceError as error:
            raise UndecidedError(str(error)) from None
        if all(check.skip_reason(subject.case) for check in checks):
            raise UndecidedError(f"not carried over: {'; '.join(lost_checks(subject.case))}")
        scores = []
        for check in sorted(checks, key=cheapest_first):
            if check.layer == "judge" and not self.settings.model:
                scores.append(
                    scored("unscored", "a rubric needs a judge: give this evaluator a model")
                )
            else:
                scores.append(apply_check(check, subject))
            if scores[-1].status == "fail":
                break
        return _combined(scores)

    def checks_of(self, raw_checks: list[dict[str, Any]]) -> list[Check[Any]]:
        checks = []
        for number, raw in enumerate(raw_checks, 1):
            if raw.get("type") == UNSUPPORTED:
                continue
            try:
                checks.append(self._built(canonical_json(raw)))
            except (ValidationError, GoldtraceError) as error:
                flaw = describe_invalid(error) if isinstance(error, ValidationError) else error
                raise GoldtraceError(f"the case's check {number} cannot be used: {flaw}") from None
        return checks

    def _build(self, text: str) -> Check[Any]:
        settings = _adapter().validate_python(json.loads(text), context=FROM_CASE)
        if isinstance(settings, Question):
            endpoint = {name: getattr(self.settings, name) for name in Endpoint.model_fields}
            settings = JudgeSettings.model_construct(**dict(settings), **endpoint)
        return self._context.build(settings, self._context)


def _combined(scores: list[Score]) -> Score:
    """One failure decides. Short of that, one check that could not be made prevents a pass."""
    worst = min(scores, key=lambda s: ("fail", "unscored", "pass", "skipped").index(s.status))
    costs = [score.cost_usd for score in scores if score.cost_usd is not None]
    judged = [score.judged for score in scores if score.judged]
    return worst.model_copy(
        update={
            "judged": content_hash(judged) if judged else None,
            "cost_usd": sum(costs) if costs else None,
        }
    )
