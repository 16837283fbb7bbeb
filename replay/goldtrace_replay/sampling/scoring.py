"""Scoring outputs that exist already, with no candidate to run."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Lock

from goldtrace_evaluators.scorer import Scorer
from goldtrace_replay.gate.procedure import Request
from goldtrace_replay.progress import Progress
from goldtrace_replay.sampling.budget import Budget
from goldtrace_replay.sampling.sampler import score_outcome
from goldtrace_replay.suite import Suite
from goldtrace_schemas.draw import Draw, Outcome
from goldtrace_schemas.home import home_path, make_home
from goldtrace_schemas.score import Score
from goldtrace_schemas.trace import Recording

OVER_BUDGET = Score(status="unscored", reason="the suite's max_cost was reached")


def scorer_of(suite: Suite, only: Collection[str] | None = None) -> Scorer:
    chosen = {name: each for name, each in suite.evaluators.items() if only is None or name in only}
    return Scorer(chosen, suite.base_dir, home_path() / "judge-cache")


def outcome_of(recorded: Recording) -> Outcome:
    return Outcome(status="ok" if recorded.error is None else "error", recording=recorded)


def score_stored(
    scorer: Scorer,
    outcomes: Sequence[tuple[Request, Outcome]],
    concurrency: int,
    budget: Budget,
    progress: Progress,
) -> list[Draw | None]:
    """In the order given. None stands for one that needed a judge after the money ran out."""
    lock = Lock()

    def score(stored: tuple[Request, Outcome]) -> Draw | None:
        if not budget.has_money and scorer.judge_calls(stored[0].case):
            budget.exhausted = True
            return None
        draw = score_outcome(scorer, *stored)
        with lock:
            budget.charge_scores(draw)
            progress.advance()
        return draw

    with suppress(OSError):  # for the judge's cache, which scoring can do without
        make_home(home_path())
    progress.expect(len(outcomes))
    with ThreadPoolExecutor(concurrency, "score") as pool:
        return list(pool.map(score, outcomes))
