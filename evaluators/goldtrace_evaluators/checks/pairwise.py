"""A judge that says which of two versions' outputs is the better."""

from typing import Any, Literal

from pydantic import Field

from goldtrace_evaluators.check import (
    TIE,
    Context,
    NoValueError,
    PairCheck,
    Subject,
    measured,
    scored,
)
from goldtrace_evaluators.checks.judged import judge_identity, what_was_asked
from goldtrace_evaluators.fields import JmesPath, Text
from goldtrace_evaluators.judging.endpoint import Endpoint
from goldtrace_evaluators.judging.verdict import CRITERIA, Form
from goldtrace_evaluators.registry import evaluator
from goldtrace_schemas.canonical import canonical_json, content_hash
from goldtrace_schemas.case import Case
from goldtrace_schemas.score import Score

_FORM = Form(
    {"a": 1, "b": 0, "tie": TIE},
    '"a" if `output_a` meets the criterion better, "b" if `output_b` does, and "tie" if neither '
    "does. Their order and their length say nothing of which is better",
    task="You are comparing two outputs of an application against one criterion.",
    outputs="two outputs for it, `output_a` and `output_b`",
)


class PairwiseSettings(Endpoint):
    """A model compares the candidate's output with the baseline's."""

    type: Literal["pairwise"]
    model: Text = Field(description="The judge's model.")
    rubric: Text | None = Field(None, description="What a better output does; default: helps more.")
    path: JmesPath | None = Field(None, description="The part of each output to show the judge.")

    @property
    def passes_or_fails(self) -> bool:
        return False


@evaluator(PairwiseSettings)
class Pairwise(PairCheck[PairwiseSettings]):
    asks_model = True
    layer = "judge"

    def __init__(self, settings: PairwiseSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._judges = context.judges
        self._criterion = settings.rubric or CRITERIA["helpfulness"]

    def identity(self) -> dict[str, Any]:
        return judge_identity(self.settings, self._criterion, _FORM) | {"path": self.settings.path}

    def judge_calls(self, case: Case) -> int:
        return 2

    def prefer(self, candidate: Subject, baseline: Subject) -> Score:
        try:
            ours = candidate.read("output", self.settings.path)
        except NoValueError as absent:
            return scored("fail", str(absent))
        try:
            theirs = baseline.read("output", self.settings.path)
        except NoValueError as absent:
            return scored("unscored", f"in the baseline, {absent}")
        if canonical_json(ours) == canonical_json(theirs):
            return measured(TIE, None, "the outputs are the same")
        # Each output goes first once, so a liking for either place cancels out. What was asked
        # is the same in both requests, and nothing in them says which version is which.
        asked = what_was_asked(candidate)
        first, second = verdicts = [
            self._judges.ask(
                self.settings, self._criterion, asked | {"output_a": a, "output_b": b}, _FORM
            )
            for a, b in ((ours, theirs), (theirs, ours))
        ]
        costs = [each.cost_usd for each in verdicts if each.cost_usd is not None]
        paid = {"cost_usd": sum(costs) if costs else None}
        if first.value is None or second.value is None:
            return (first if first.value is None else second).model_copy(update=paid)
        reason = f"As A: {first.reason} As B: {second.reason}"
        score = measured((first.value + 1 - second.value) / 2, None, reason)
        return score.model_copy(update=paid | {"judged": content_hash(first.judged)})
