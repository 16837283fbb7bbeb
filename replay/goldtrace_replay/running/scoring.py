"""Scoring outputs that exist already, with no candidate to run."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Lock

from goldtrace_evaluators.actions.approved import approves_actions, recorded_calls
from goldtrace_evaluators.check import is_step
from goldtrace_evaluators.checks.actions import ActionsSettings
from goldtrace_evaluators.scorer import Scorer
from goldtrace_evaluators.settings import Settings
from goldtrace_replay.candidates.settings import PromptCandidate
from goldtrace_replay.gate.procedure import AttemptRequest
from goldtrace_replay.progress import Progress
from goldtrace_replay.running.budget import Budget
from goldtrace_replay.running.sampler import score_outcome
from goldtrace_replay.running.steps import step_evaluators
from goldtrace_replay.running.user_checks import UserChecks
from goldtrace_replay.suite import Suite
from goldtrace_schemas.attempt import Attempt, Outcome
from goldtrace_schemas.case import Case
from goldtrace_schemas.home import home_path, make_home
from goldtrace_schemas.mcp import is_path
from goldtrace_schemas.score import Score

OVER_BUDGET = Score(status="unscored", reason="the suite's max_cost was reached")


def scorer_of(
    suite: Suite, only: Collection[str] | None = None, cases: Sequence[Case] = ()
) -> Scorer:
    """Build the suite's evaluators for these cases, with the default one for actions."""
    if any(map(is_step, cases)):
        evaluators = step_evaluators(suite)
    else:
        evaluators = suite.evaluators | _default_actions(suite, cases)
    chosen = {
        name: _without_readers(each, suite, cases)
        for name, each in evaluators.items()
        if only is None or name in only
    }
    writers = [name for name, tool in suite.tools.items() if tool.writes]
    build = UserChecks(suite, chosen.values()).build
    scorer = Scorer(chosen, suite.base_dir, home_path() / "judge-cache", cases, writers, build)
    for name, info in scorer.info.items():
        info.by_default = name not in suite.evaluators
    return scorer


def _without_readers(settings: Settings, suite: Suite, cases: Sequence[Case]) -> Settings:
    """A recording takes an MCP tool with no hint to write, but the suite may know better."""
    if not (isinstance(settings, ActionsSettings) and (readers := suite.readers())):
        return settings
    writes = [call for call in recorded_calls(cases) if call.writes and call.name in readers]
    # Where only one server's tool is said to read, its namesake's calls are still compared.
    doubted = {
        call.name
        for call in writes
        if not is_path(call.function)
        or {call.name, (call.function or "").partition(":")[2]}.isdisjoint(suite.tools)
    }
    names = {call.name for call in writes} - doubted
    if settings.tools == "all" or not (names := names - set(settings.tools)):
        return settings
    return settings.model_copy(update={"ignore": [*settings.ignore, *sorted(names)]})


def _default_actions(suite: Suite, cases: Sequence[Case]) -> dict[str, Settings]:
    has_one = any(isinstance(each, ActionsSettings) for each in suite.evaluators.values())
    # A prompt candidate runs no tool, so it has no actions of its own.
    if has_one or isinstance(suite.entry_point, PromptCandidate):
        return {}
    if not any(map(approves_actions, cases)):
        return {}
    return {actions_name(suite): ActionsSettings(type="actions")}


def actions_name(suite: Suite) -> str:
    """Name the default evaluator of actions, unless the suite has taken that name."""
    name = "actions"
    while name in suite.evaluators:
        name = f"tool_{name}"
    return name


def score_stored(
    scorer: Scorer,
    outcomes: Sequence[tuple[AttemptRequest, Outcome]],
    concurrency: int,
    budget: Budget,
    progress: Progress,
) -> list[Attempt | None]:
    """In the order given. None stands for one that needed a judge after the money ran out."""
    lock = Lock()

    def score(stored: tuple[AttemptRequest, Outcome]) -> Attempt | None:
        if not budget.has_money and scorer.judge_calls(stored[0].case):
            budget.exhausted = True
            return None
        attempt = score_outcome(scorer, *stored)
        with lock:
            budget.charge_scores(attempt)
            progress.advance()
        return attempt

    with suppress(OSError):  # for the judge's cache, which scoring can do without
        make_home(home_path())
    progress.expect(len(outcomes))
    with ThreadPoolExecutor(concurrency, "score") as pool:
        return list(pool.map(score, outcomes))
