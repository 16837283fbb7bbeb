"""What a run says about actions, beside the gate's rules."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from goldtrace_evaluators.actions.approved import approves_actions, recorded_calls
from goldtrace_evaluators.arguments import rewordings
from goldtrace_evaluators.checks.actions import ActionsSettings
from goldtrace_replay.candidates.settings import HttpCandidate, PromptCandidate
from goldtrace_replay.gate.cases import case_results
from goldtrace_replay.gate.plan import GatePlan
from goldtrace_replay.gate.procedure import Decision
from goldtrace_replay.suite import Suite
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.run import CaseResult, RuleResult
from goldtrace_schemas.score import CallPair, EvaluatorInfo
from goldtrace_schemas.wording import counted, first_few


def unneeded(
    suite: Suite, evaluators: Mapping[str, EvaluatorInfo], attempts: Sequence[Attempt]
) -> set[str]:
    """Name the default evaluator if it only watched for a write, and none came.

    A workflow that has no actions should not find a rule about them in each report.
    """
    return {
        name
        for name, info in evaluators.items()
        if info.idle
        and info.by_default
        and name not in (suite.gate or {})
        and not any(name in each.scores and each.scores[name].calls for each in attempts)
    }


def results_of(
    suite: Suite, evaluators: Mapping[str, EvaluatorInfo], plan: GatePlan, decision: Decision
) -> tuple[list[RuleResult], list[CaseResult]]:
    """Give the gate's rules, and the cases, each with the calls of its worst attempt."""
    attempts = decision.attempts
    hidden = unneeded(suite, evaluators, attempts)
    rules = [rule for rule in decision.rules if rule.name not in hidden]
    shown = replace(plan, rules=[rule for rule in plan.rules if rule.name not in hidden])
    cases = case_results(shown, decision.cases, rules)
    wrong: dict[str, list[list[CallPair]]] = defaultdict(list)
    for attempt in attempts:
        if attempt.arm == "candidate":
            wrong[attempt.case_id] += [s.calls for s in attempt.scores.values() if s.failures]
    for case in cases:
        case.calls = next(filter(None, wrong[case.id]), [])
    return rules, cases


def action_notes(suite: Suite, cases: Sequence[Case], attempts: Sequence[Attempt]) -> Iterator[str]:
    """`attempts` are the candidate's."""
    wrote = {each.case_id for each in attempts if any(c.writes for c in each.recording.tool_calls)}
    wrote |= {case.id for case in cases if any(call.writes for call in recorded_calls([case]))}
    ids = [case.id for case in cases if case.id in wrote and not approves_actions(case)]
    if ids and not isinstance(suite.entry_point, PromptCandidate):
        yield (
            f"Nothing checks the writes of {counted(len(ids), 'corrected or hand-written case')} "
            f"({first_few(ids)}): give the right ones as `expected_actions`."
        )
    is_missing = any("missing" in s.failures for each in attempts for s in each.scores.values())
    reports_calls = any(each.recording.tool_calls for each in attempts)
    if isinstance(suite.entry_point, HttpCandidate) and is_missing and not reports_calls:
        yield (
            "No reply of the endpoint had `tool_calls`, so every approved write counts as missing. "
            "List the calls there."
        )
    if reworded := _unread_rewordings(suite, attempts):
        yield (
            f"{first_few(reworded)} passed in other words, with the same numbers and ids. To have "
            "the meaning read, give the `actions` evaluator a judge's `model`."
        )


def _unread_rewordings(suite: Suite, attempts: Sequence[Attempt]) -> list[str]:
    own = [each for each in suite.evaluators.values() if isinstance(each, ActionsSettings)]
    if isinstance(suite.entry_point, PromptCandidate) or any(each.model for each in own):
        return []
    rules = suite.argument_rules()
    pairs = (pair for each in attempts for score in each.scores.values() for pair in score.calls)
    return sorted(
        {
            f"{pair.tool}.{text.argument}"
            for pair in pairs
            if pair.status == "same" and pair.approved != pair.actual
            for text in rewordings(pair.approved, pair.actual, rules.get(pair.tool, {}))
        }
    )
