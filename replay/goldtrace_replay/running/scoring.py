"""Scoring outputs that exist already, with no candidate to run."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Lock

from goldtrace_evaluators.scorer import Scorer
from goldtrace_replay.gate.procedure import AttemptRequest
from goldtrace_replay.progress import Progress
from goldtrace_replay.running.budget import Budget
from goldtrace_replay.running.sampler import score_outcome
from goldtrace_replay.suite import Suite
from goldtrace_schemas.attempt import Attempt, Outcome
from goldtrace_schemas.home import home_path, make_home
from goldtrace_schemas.score import Score

OVER_BUDGET = Score(status="unscored", reason="the suite's max_cost was reached")


def scorer_of(suite: Suite, only: Collection[str] | None = None) -> Scorer:
    chosen = {name: each for name, each in suite.evaluators.items() if only is None or name in only}
    return Scorer(chosen, suite.base_dir, home_path() / "judge-cache")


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
