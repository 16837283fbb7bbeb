"""What keeps a run from passing, though no score shows it."""

from collections.abc import Iterator, Sequence

from goldtrace_evaluators.checks.actions import ActionsSettings
from goldtrace_evaluators.checks.condition import ConditionSettings
from goldtrace_evaluators.checks.rules import ToolCalledSettings
from goldtrace_replay.candidates.info import CandidateInfo
from goldtrace_replay.candidates.settings import PromptCandidate
from goldtrace_replay.gate.verdicts import Finding, case_rule, unchecked
from goldtrace_replay.running.budget import Budget
from goldtrace_replay.suite import Suite
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.run import RuleResult
from goldtrace_schemas.wording import amount, counted, first_few


def candidate_rules(
    suite: Suite, description: CandidateInfo, attempts: Sequence[Attempt]
) -> Iterator[RuleResult]:
    if crashes := unexplained_crashes(description):
        yield _warning("hangs and crashes", "none", f"The candidate {crashes}")
    # After a fault the gate warns under this name itself.
    faulted = any(attempt.status == "fault" for attempt in attempts)
    if not faulted and (refusal := hidden_refusal(description, attempts)):
        yield _warning("faults", "none", f"The candidate {refusal}")
    if isinstance(suite.entry_point, PromptCandidate) and (names := _about_tool_calls(suite)):
        yield _warning(
            "tool calls",
            "are its own",
            f"A prompt candidate runs no tool, so {first_few(names)} saw production's calls. "
            "`requested: true` checks what the model now asks for.",
        )


def degraded_baseline(
    description: CandidateInfo, attempts: Sequence[Attempt]
) -> Iterator[RuleResult]:
    """A baseline that did worse than it does in production would flatter the candidate."""
    if refusal := hidden_refusal(description, attempts):
        yield _warning("baseline faults", "none", f"The baseline {refusal}")


def unexplained_crashes(description: CandidateInfo) -> str | None:
    if not (errors := description.unexplained):
        return None
    return (
        f"hung or crashed {counted(len(errors), 'time')} with no single case to blame, "
        f"as may happen when cases run side by side: {errors[0]}"
    )


def hidden_refusal(description: CandidateInfo, attempts: Sequence[Attempt]) -> str | None:
    """One that left no fault behind, as when the app falls back for good and a retry succeeds."""
    shown = {attempt.recording.error for attempt in attempts if attempt.status == "fault"}
    if hidden := [reason for reason in description.refused if reason not in shown]:
        return f"carried on without something that it would have in production. {hidden[0]}"
    return None


def unread_expectations(warnings: Sequence[str]) -> Iterator[RuleResult]:
    return (_warning("expectations", "are read", warning) for warning in warnings)


def stopped_early(budget: Budget) -> Iterator[RuleResult]:
    if budget.exhausted:
        finding = unchecked(
            f"The run stopped at its cost limit, having spent {amount(budget.spent, 'usd')}; "
            "--resume carries on from there."
        )
        yield case_rule("max cost", "coverage", f"≤ {amount(budget.limit, 'usd')}", finding)


def _about_tool_calls(suite: Suite) -> list[str]:
    # With `call: every`, `actions` compares the calls that the model asks for.
    in_steps = isinstance(suite.entry_point, PromptCandidate) and suite.entry_point.call == "every"
    return [
        name
        for name, settings in suite.evaluators.items()
        for rule in [settings.then if isinstance(settings, ConditionSettings) else settings]
        if (isinstance(rule, ActionsSettings) and not in_steps)
        or (isinstance(rule, ToolCalledSettings) and not rule.requested)
    ]


def _warning(name: str, limit: str, explanation: str) -> RuleResult:
    return case_rule(name, "coverage", limit, Finding("warn", explanation), blocking=False)
