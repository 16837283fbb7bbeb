"""Checks that a model decides, and what it is shown for each."""

from typing import Any, Literal, Self, get_args

from pydantic import Field, model_validator

from goldtrace_evaluators.check import Check, Context, NoValueError, Subject, measured, scored
from goldtrace_evaluators.checks.golden import NO_EXPECTED, expected_answers
from goldtrace_evaluators.conversation import conversation_of
from goldtrace_evaluators.fields import (
    Criterion,
    JmesPath,
    Text,
)
from goldtrace_evaluators.judging.endpoint import VERDICT_TOKENS, Endpoint
from goldtrace_evaluators.judging.verdict import (
    CASE_RUBRIC,
    CRITERIA,
    EXPECTED_BEHAVIOR,
    PASS_OR_FAIL,
    Form,
    instructions,
    rating,
)
from goldtrace_evaluators.paths import compile_path
from goldtrace_evaluators.registry import evaluator
from goldtrace_evaluators.settings import Negatable, Numeric
from goldtrace_evaluators.values import MISSING, structured
from goldtrace_schemas.case import Case
from goldtrace_schemas.score import Score
from goldtrace_schemas.trace import Trace
from goldtrace_schemas.wording import as_text


def judge_identity(endpoint: Endpoint, criterion: str, form: Form = PASS_OR_FAIL) -> dict[str, Any]:
    """Without the address, which differs between a laptop and CI for the same judge."""
    return {
        "model": endpoint.model,
        "max_tokens": endpoint.max_tokens or VERDICT_TOKENS,
        "prompt": instructions(criterion, form),
    }


class Question(Negatable):
    """A model grades the output."""

    type: Literal["judge"]
    criterion: Criterion | None = Field(None, description="A built-in question.")
    rubric: Text | None = Field(None, description="What a passing output does, in your words.")
    path: JmesPath | None = Field(None, description="The part of the output to show the judge.")

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not self.criterion and not self.rubric:
            raise ValueError(f"give a rubric, or a criterion: {', '.join(get_args(Criterion))}")
        return self


class JudgeSettings(Question, Numeric, Endpoint):
    """A model grades the output."""

    model: Text = Field(description="The judge's model.")
    scale: int | None = Field(
        None, ge=2, le=10, description="Have the judge rate the output from 1 to this number."
    )

    @model_validator(mode="after")
    def _keys_fit_the_scale(self) -> Self:
        if self.scale and self.negated:
            raise ValueError("`not` does not work with `scale`; word the rubric the other way")
        if self.threshold is not None and not 1 < self.threshold <= (self.scale or 0):
            raise ValueError("`threshold` needs a `scale`, and must be above 1 and within it")
        return self

    @property
    def passes_or_fails(self) -> bool:
        return not self.scale or self.threshold is not None


@evaluator(JudgeSettings)
class Judge(Check[JudgeSettings]):
    asks_model = True
    layer = "judge"

    def __init__(self, settings: JudgeSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._judges = context.judges
        self.needs_expected = settings.criterion == "correctness"
        self.numeric = not settings.passes_or_fails
        self._form = rating(settings.scale) if settings.scale else PASS_OR_FAIL
        # A rubric from a data file is shown as material, never as the judge's instructions.
        self._case_rubric = settings.rubric if context.from_case else None
        rubric = CASE_RUBRIC if self._case_rubric else settings.rubric
        self._criterion = " ".join(filter(None, [CRITERIA.get(settings.criterion or ""), rubric]))

    def identity(self) -> dict[str, Any]:
        settings = self.settings
        identity = judge_identity(settings, self._criterion, self._form)
        identity |= {"path": settings.path, "not": settings.negated}
        return identity | ({"threshold": settings.threshold} if settings.scale else {})

    def skip_reason(self, case: Case) -> str | None:
        return NO_EXPECTED if self.needs_expected and not expected_answers(case) else None

    def judge_calls(self, case: Case) -> int:
        return 0 if self.skip_reason(case) else 1

    def score(self, subject: Subject) -> Score:
        settings, trace = self.settings, subject.trace
        try:
            material = what_was_asked(subject) | {"output": subject.read("output", settings.path)}
        except NoValueError as absent:
            return scored("fail", str(absent))
        if self.needs_expected:
            material["expected"] = [self._part(each) for each in expected_answers(subject.case)]
        if settings.criterion == "hallucination":
            material["context"] = _context(trace, as_text(subject.case.input, compact=True))
        if settings.criterion == "instruction_following":
            material["instructions"] = _said_by(trace, "system", "developer")
        if self._case_rubric:
            material["rubric"] = self._case_rubric
        score = self._judges.ask(settings, self._criterion, material, self._form)
        if score.value is not None:
            rated = measured(score.value, settings.threshold, score.reason)
            return rated.model_copy(update={"judged": score.judged, "cost_usd": score.cost_usd})
        if settings.negated and score.status != "unscored":
            return score.model_copy(update={"status": "fail" if score.status == "pass" else "pass"})
        return score

    def _part(self, expected: Any) -> Any:
        """As for `equals`, an answer that has nothing at `path` is itself the value there."""
        path = self.settings.path
        found = compile_path(path)(structured(expected)) if path else MISSING
        return expected if found is MISSING else found


class ExpectedBehaviorSettings(Endpoint):
    """A model decides whether the run did what the case's `expected_behavior` says."""

    type: Literal["expected_behavior"]
    model: Text = Field(description="The judge's model.")


@evaluator(ExpectedBehaviorSettings)
class ExpectedBehavior(Check[ExpectedBehaviorSettings]):
    asks_model = True
    case_field = "expected_behavior"
    layer = "golden"
    needs_expected = True

    def __init__(self, settings: ExpectedBehaviorSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._judges = context.judges

    def identity(self) -> dict[str, Any]:
        return judge_identity(self.settings, EXPECTED_BEHAVIOR)

    def skip_reason(self, case: Case) -> str | None:
        return None if case.expected_behavior else "the case has no expected_behavior"

    def judge_calls(self, case: Case) -> int:
        return 1 if case.expected_behavior else 0

    def score(self, subject: Subject) -> Score:
        trace = subject.trace
        material = what_was_asked(subject) | {
            "output": trace.output,
            "expected_behavior": subject.case.expected_behavior,
            "tool_calls": [
                {"name": call.name, "arguments": call.arguments} for call in trace.tool_calls
            ],
        }
        return self._judges.ask(self.settings, EXPECTED_BEHAVIOR, material)


def what_was_asked(subject: Subject) -> dict[str, Any]:
    """The recording comes first, or a version that loses the history would be judged without it."""
    case = subject.case
    recorded = case.recorded if case.recorded and case.recorded.llm_calls else subject.trace
    said = conversation_of(case.model_copy(update={"recorded": recorded}))
    turns = [{each.role: each.content} for each in said]
    return {"input": case.input} | ({"earlier_turns": turns} if turns else {})


def _said_by(trace: Trace, *roles: str) -> list[str]:
    messages = (message for call in trace.llm_calls for message in call.messages)
    return list(dict.fromkeys(m.content for m in messages if m.role in roles and m.content))


def _context(trace: Trace, input_text: str) -> dict[str, Any]:
    """What this run was told, without the ids and times that would defeat the cache."""
    prompt = _said_by(trace, "system", "developer", "user", "tool")
    return {
        "tool_results": [
            {"tool": call.name, "result": call.error or call.result} for call in trace.tool_calls
        ],
        "retrieved": [
            [document.content for document in call.documents] or call.result
            for call in trace.retrievals
        ],
        "prompt": [text for text in prompt if text != input_text],
    }
