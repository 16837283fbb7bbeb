"""`call: every`: each recorded model call becomes a case of its own, called a step.

The steps of one conversation are one unit in the statistics. Many different steps are right, so
the baseline is the recorded model, asked the same steps again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from goldtrace_curation.source import Dataset
from goldtrace_evaluators.check import STEP
from goldtrace_evaluators.checks.actions import ActionsSettings
from goldtrace_evaluators.checks.next_step import NextStepSettings
from goldtrace_evaluators.settings import Settings
from goldtrace_evaluators.values import structured
from goldtrace_replay.candidates.prompts.families import maker_of
from goldtrace_replay.candidates.prompts.history import Histories
from goldtrace_replay.candidates.prompts.recorded import repeatable_calls
from goldtrace_replay.candidates.prompts.routes import route_of
from goldtrace_replay.candidates.settings import PromptCandidate, is_git
from goldtrace_replay.suite import Suite
from goldtrace_schemas.case import Action, Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.trace import LlmCall, Recording
from goldtrace_schemas.wording import counted, first_few

_ANSWER_FIELDS = ("expected", "expected_any", "expected_behavior", "checks")


@dataclass(frozen=True)
class Steps(Dataset):
    unchecked: list[str]  # Each of these sentences prevents a PASS.


def in_steps(suite: Suite, dataset: Dataset) -> tuple[Suite, Dataset]:
    """Return both as they are, unless the candidate says `call: every`."""
    spec = suite.entry_point
    if not (isinstance(spec, PromptCandidate) and spec.call == "every"):
        if isinstance(dataset, Steps):
            raise GoldtraceError("`call: every` cannot be compared with other kinds of candidate.")
        return suite, dataset
    steps = dataset if isinstance(dataset, Steps) else _split(suite, dataset)
    return suite.model_copy(update={"baseline": _baseline(suite, spec, steps.cases)}), steps


def left_unchecked(dataset: Dataset) -> list[str]:
    return dataset.unchecked if isinstance(dataset, Steps) else []


def _split(suite: Suite, dataset: Dataset) -> Steps:
    reads_answers = not all(
        isinstance(each, ActionsSettings | NextStepSettings) for each in suite.evaluators.values()
    )
    histories = Histories(dataset.cases)
    by_case = {case.id: list(_steps(case, histories, reads_answers)) for case in dataset.cases}
    steps = [step for each in by_case.values() for step in each]
    if not steps:
        raise GoldtraceError(
            f"`call: every` needs approved traces with their model calls, and {dataset.label} has "
            "none. Promote some, or use `call: last` for cases that were written by hand."
        )
    bare = [case_id for case_id, each in by_case.items() if not each]
    unchecked = [
        f"`call: every` left out {counted(len(bare), 'case')} with no approved model call "
        f"({first_few(bare)}). Check those with `call: last`."
    ]
    note = (
        f"The model was asked for its next step at {counted(len(steps), 'recorded call')} of "
        f"{counted(len(by_case) - len(bare), 'case')}, and no tool ran. "
        + (
            "The suite's other evaluators scored each case's last step."
            if reads_answers
            else "What an answer says was not checked: add an evaluator for that."
        )
    )
    notes = [*dataset.notes, note]
    return Steps(dataset.label, dataset.hash, steps, notes, unchecked if bare else [])


def step_evaluators(suite: Suite) -> dict[str, Settings]:
    """No tool runs, so `next_step` takes the place and the rules of any `actions` evaluator."""
    evaluators = {
        name: NextStepSettings(type="next_step", ignore=each.ignore, arguments=each.arguments)
        if isinstance(each, ActionsSettings)
        else each
        for name, each in suite.evaluators.items()
    }
    if any(isinstance(each, NextStepSettings) for each in evaluators.values()):
        return evaluators
    name = "next_step"
    while name in evaluators:
        name = f"model_{name}"
    return evaluators | {name: NextStepSettings(type="next_step")}


def _steps(case: Case, histories: Histories, reads_answers: bool) -> Iterator[Case]:
    recorded = case.recorded
    if recorded is None or (case.review and case.review.verdict != "approved"):
        return
    calls = [(at, call) for at, call in enumerate(repeatable_calls(case), 1) if call.output]
    for number, call in calls:
        is_last = number == calls[-1][0]
        alone = Recording(
            trace_id=recorded.trace_id,
            output=recorded.output if is_last else None,
            llm_calls=[histories.whole(call, case)],
            tool_calls=recorded.tool_calls if is_last and reads_answers else [],
            retrievals=recorded.retrievals if is_last and reads_answers else [],
        )
        answer = {name: getattr(case, name) for name in _ANSWER_FIELDS}
        yield Case(
            id=f"{case.id}#{number}",
            input=case.input,
            expected_actions=_decision(call),
            tags=case.tags,
            critical=case.critical,
            metadata=case.metadata | {STEP: "last" if is_last else "inner"},
            review=case.review,
            recorded=alone,
            conversation=case.conversation or case.id,
            earlier_turns=case.earlier_turns,
            **(answer if is_last and reads_answers else {}),
        )


def _decision(call: LlmCall) -> list[Action]:
    # The Responses API, as some libraries record it, gives each parallel call a message.
    asked = (each for reply in call.output for each in reply.tool_calls)
    return [Action(name=each.name, arguments=structured(each.arguments) or {}) for each in asked]


def _baseline(suite: Suite, spec: PromptCandidate, steps: Sequence[Case]) -> object:
    live = suite.live_baseline
    if live and not (isinstance(live, PromptCandidate) or is_git(live)):
        raise GoldtraceError(
            "With `call: every` no code runs, so the baseline cannot be a function or a URL. "
            "Remove `baseline`, and the recorded model is asked the same steps."
        )
    if suite.baseline != "recorded":
        return suite.baseline
    calls = [step.recorded.llm_calls[0] for step in steps if step.recorded]
    if not all(call.model for call in calls):
        raise GoldtraceError(
            "`call: every` asks the recorded model too, but some calls name none. "
            "Name it, as in `baseline: {model: NAME}`."
        )
    plain = PromptCandidate(call="every")
    beside = spec.model_copy(update={"prompt": None, "model": None, "settings": None})
    maker = maker_of(spec.model_name)
    if not spec.model or (maker and all(maker_of(call.model) == maker for call in calls)):
        return beside if spec.base_url or spec.api_key_env else plain
    try:
        route_of(calls[0], plain)
    except GoldtraceError:
        if spec.base_url:  # It may be a gateway to both models.
            return beside
        raise
    return plain
