"""What keeps a run from passing, though no score shows it."""

from collections.abc import Iterator, Sequence

from goldtrace_evaluators.settings import ConditionSettings, ToolCalledSettings
from goldtrace_replay.execution.description import Description
from goldtrace_replay.execution.settings import PromptCandidate
from goldtrace_replay.gate.verdicts import Finding, case_rule, counted, listed
from goldtrace_replay.suite import Suite
from goldtrace_schemas.draw import Draw
from goldtrace_schemas.run import RuleResult


def candidate_cautions(
    suite: Suite, description: Description, draws: Sequence[Draw]
) -> Iterator[RuleResult]:
    if errors := description.unexplained:
        yield _warning(
            "hangs and crashes",
            "none",
            f"The candidate hung or crashed {counted(len(errors), 'time')} with no single case to "
            f"blame, as may happen when cases run side by side: {errors[0]}",
        )
    if description.refused and not any(draw.status == "fault" for draw in draws):
        yield _warning(
            "faults",
            "none",
            "The candidate carried on without something that it would have in production. "
            + description.refused,
        )
    if isinstance(suite.entry_point, PromptCandidate) and (names := _about_tool_calls(suite)):
        yield _warning(
            "tool calls",
            "are its own",
            f"A prompt candidate runs no tool, so {listed(names)} saw production's calls. "
            "`requested: true` checks what the model now asks for.",
        )


def _about_tool_calls(suite: Suite) -> list[str]:
    return [
        name
        for name, settings in suite.evaluators.items()
        for rule in [settings.then if isinstance(settings, ConditionSettings) else settings]
        if isinstance(rule, ToolCalledSettings) and not rule.requested
    ]


def _warning(name: str, limit: str, explanation: str) -> RuleResult:
    return case_rule(name, "coverage", limit, Finding("warn", explanation), blocking=False)
