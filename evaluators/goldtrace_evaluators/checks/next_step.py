"""A model's decision at one step of a recorded agent, against the recorded decision."""

from typing import Literal

from pydantic import Field

from goldtrace_evaluators.actions.comparison import CallComparison
from goldtrace_evaluators.actions.variation import Variation
from goldtrace_evaluators.arguments import ArgumentRules
from goldtrace_evaluators.check import Check, Subject, is_step, scored
from goldtrace_evaluators.checks.actions import FAILURES, ArgumentRule
from goldtrace_evaluators.fields import Text
from goldtrace_evaluators.registry import evaluator
from goldtrace_evaluators.settings import Settings
from goldtrace_schemas.case import Case
from goldtrace_schemas.score import Score
from goldtrace_schemas.trace import ToolCall


class NextStepSettings(Settings):
    """With `call: every`: the model answers, or calls the same tools, where the recording did."""

    type: Literal["next_step"]
    ignore: list[Text] = Field([], description="Tools whose calls are left out on both sides.")
    arguments: dict[Text, dict[Text, ArgumentRule]] = Field(
        {}, description="By tool and then by argument: how it is compared."
    )


@evaluator(NextStepSettings)
class NextStep(Check[NextStepSettings]):
    layer = "golden"
    needs_expected = True
    reads_output = False
    scores_inner_steps = True
    instant = True

    def skip_reason(self, case: Case) -> str | None:
        return None if is_step(case) else "it is no step of a `call: every` replay"

    def score(self, subject: Subject) -> Score:
        case, ignored = subject.case, self.settings.ignore
        replies = [each for call in subject.trace.llm_calls[-1:] for each in call.output]
        if not replies:
            score = scored("fail", "the model neither answered nor called a tool")
            return score.model_copy(update={"failures": ["empty"]})
        approved, actual = (
            [ToolCall(name=c.name, arguments=c.arguments) for c in calls if c.name not in ignored]
            for calls in (case.expected_actions or (), [c for r in replies for c in r.tool_calls])
        )
        rules: dict[str, ArgumentRules] = self.settings.model_dump()["arguments"]
        comparison = CallComparison(case, subject.trace, rules, {}, Variation())
        compared = comparison.compare(approved, actual, in_order=False)
        problem = "; ".join(each.problem for each in compared if each.problem)
        if problem and not (approved and actual):
            instead = "answered instead of calling" if approved else "called instead of answering"
            problem = f"the model {instead}; {problem}"
        failures = {kind for each in compared for kind in FAILURES.get(each.pair.status, ())}
        return scored("fail" if problem else "pass", problem or None).model_copy(
            update={"failures": sorted(failures), "calls": [each.pair for each in compared]}
        )
