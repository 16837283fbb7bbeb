"""A rule that holds whenever another does."""

from typing import Annotated, Any, Literal, cast

from pydantic import Field

from goldtrace_evaluators.check import (
    Check,
    Context,
    NoValueError,
    Rule,
    Subject,
    UndecidedError,
    scored,
)
from goldtrace_evaluators.registry import any_settings, evaluator, evaluators
from goldtrace_evaluators.settings import Negatable, OnValue, Settings
from goldtrace_schemas.case import Case
from goldtrace_schemas.score import Score
from goldtrace_schemas.trace import Trace


def _rule_settings() -> list[type[Settings]]:
    return [
        settings
        for settings, check in evaluators().items()
        if issubclass(check, Rule) and check.in_cases
    ]


RuleSettings = Annotated[Negatable, any_settings(_rule_settings)]


class ConditionSettings(Settings):
    """One rule must hold whenever another does."""

    type: Literal["condition"]
    premise: RuleSettings = Field(alias="if", description="When `then` applies.")
    then: RuleSettings = Field(description="What must hold.")


@evaluator(ConditionSettings)
class Condition(Check[ConditionSettings]):
    """A premise about the input selects cases. One about the run passes when it is false."""

    in_cases = True

    def __init__(self, settings: ConditionSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._premise = cast(Rule[Any], context.build(settings.premise, context))
        self._then = context.build(settings.then, context)
        self._no_run = Trace()
        self._about_input = isinstance(settings.premise, OnValue) and settings.premise.of == "input"

    def identity(self) -> dict[str, Any]:
        return {"if": self._premise.identity(), "then": self._then.identity()}

    def skip_reason(self, case: Case) -> str | None:
        if reason := self._premise.skip_reason(case) or self._then.skip_reason(case):
            return reason
        if not self._about_input:
            return None
        try:
            met, fact = self._weigh(Subject(case, self._no_run))
        except UndecidedError as error:
            return str(error)
        return None if met else f"the condition does not apply: {fact}"

    def score(self, subject: Subject) -> Score:
        if not self._about_input and not self._weigh(subject)[0]:
            return scored("pass")
        score = self._then.score(subject)
        if score.status != "fail":
            return score
        return scored("fail", f"{self._weigh(subject)[1]}, yet {score.reason}")

    def _weigh(self, subject: Subject) -> tuple[bool, str]:
        try:
            holds, fact = self._premise.find(subject)
        except NoValueError as absent:
            holds, fact = False, str(absent)
        return holds != self.settings.premise.negated, fact
