"""Put the candidate's outputs beside the baseline's, for the suite's pairwise judges."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Lock
from typing import NamedTuple

from goldtrace_evaluators.check import TIE, measured
from goldtrace_evaluators.scorer import Scorer
from goldtrace_replay.gate.evidence import CaseAttempts, is_known, mark
from goldtrace_replay.gate.plan import GatePlan
from goldtrace_replay.progress import Progress
from goldtrace_replay.running.budget import Budget
from goldtrace_replay.running.scoring import OVER_BUDGET
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.score import Score

# The baseline ties with itself. That is one observation, however many attempts it made.
_SELF = Score(status="pass", value=TIE, judged="itself")
_FAILED = Score(status="fail", reason="the attempt gave no usable output")
_UNOPPOSED = measured(1, None, "every attempt of the baseline failed")
_NO_RIVAL = Score(status="unscored", reason="the baseline has no output to compare it with")


class _Pair(NamedTuple):
    name: str
    case: Case
    ours: Attempt
    theirs: Attempt


def refereed(
    plan: GatePlan, scorer: Scorer, concurrency: int, budget: Budget, progress: Progress
) -> GatePlan:
    """Give the plan a referee, if it needs one. A pair that has a score is not judged again."""
    names = [name for name, info in scorer.info.items() if info.pairwise]
    lock = Lock()

    def judge(pair: _Pair) -> None:
        name, case, ours, theirs = pair
        if budget.has_money:
            score = scorer.prefer(name, case, ours.recording, theirs.recording)
        else:
            score, budget.exhausted = OVER_BUDGET, True
        with lock:
            _set(ours, name, score)
            budget.judge_usd += score.cost_usd or 0
            progress.advance()

    def referee(cases: Sequence[CaseAttempts]) -> None:
        pairs = [
            pair
            for name in names
            for each in cases
            if scorer.applies(name, each.case)
            for pair in _pairs(plan, name, each)
        ]
        progress.expect(len(pairs))
        with ThreadPoolExecutor(concurrency, "score") as pool:
            list(pool.map(judge, pairs))

    return replace(plan, referee=referee) if names else plan


def _pairs(plan: GatePlan, name: str, attempts: CaseAttempts) -> Iterator[_Pair]:
    """Yield the pairs that need the judge, and score the attempts that do not."""
    if plan.baseline == "recorded" and not attempts.baseline:
        return  # A hand-written case owes no recording.
    known = [each for _, each in sorted(attempts.baseline.items()) if is_known(each)]
    rivals = [each for each in known if each.status == "ok" and mark(each, name) != "fail"]
    # A frozen baseline may be older than the evaluator, so its failures are marked here too.
    for each in known:
        _set(each, name, _SELF if any(each is rival for rival in rivals) else _FAILED)
    for index, ours in attempts.candidate.items():
        if mark(ours, name) != "skipped":
            continue
        if rivals:
            yield _Pair(name, attempts.case, ours, rivals[index % len(rivals)])
        else:
            _set(ours, name, _UNOPPOSED if known else _NO_RIVAL)


def _set(attempt: Attempt, name: str, score: Score) -> None:
    attempt.scores = attempt.scores | {name: score}
