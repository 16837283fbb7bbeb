"""The running comparison: what is kept of each trace, and what it all adds up to."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Literal

from goldtrace_replay.gate.cost import spent
from goldtrace_replay.gate.evidence import COMPLETED
from goldtrace_replay.gate.statistics import difference_interval, quantile
from goldtrace_replay.gate.tally import Counts
from goldtrace_replay.shadow.comparing import (
    SKIP_REASONS,
    WHOLE_OUTPUT,
    Compared,
    Comparer,
    marks_of,
)
from goldtrace_replay.shadow.state import State
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.model import Model
from goldtrace_schemas.run import Rate

_NEWEST_MEASURED = 10_000

Stop = Literal["caught_up", "limit", "max_cost", "unpriced", "interrupted"]
# Marks by check: production's, the candidate's, and their agreement.
_Marks = list[dict[str, str]]


class CheckSummary(Model):
    name: str
    production: Rate
    candidate: Rate | None = None
    worse: int = 0  # traces that only the candidate failed
    better: int = 0
    difference_interval: tuple[float, float] | None = None
    calibration: str | None = None


class MeasureSummary(Model):
    name: str
    unit: str
    production: float
    candidate: float | None = None


class Skipped(Model):
    reason: str
    explanation: str
    count: int
    example: str  # a trace's id


class Summary(Model):
    workflow: str
    candidate: str | None
    stopped: Stop | None
    sample_rate: float
    traces: int  # compared or, with no candidate, scored
    flagged: int
    failed_in_production: int
    spent_usd: float
    checks: list[CheckSummary]
    agreement: dict[str, Rate]
    measures: list[MeasureSummary]
    skipped: list[Skipped]
    notes: list[str]


def keep(state: State, result: Compared, checks: list[str], flag: str | None) -> None:
    agreement = {name: score.status for name, score in result.agreement.items()}
    marks = [marks_of(result.production, checks), marks_of(result.candidate, checks), agreement]
    measures = [*_measures(result.production), *_measures(result.candidate)]
    failed_check = bool(result.failed_checks)
    state.finish(result.trace_id, result.skip, marks, measures, flag, failed_check=failed_check)


def _measures(attempt: Attempt | None) -> list[float | None]:
    if attempt is None:
        return [None] * 3
    tokens = spent(attempt, "tokens")
    is_unpriced = attempt.recording.cost_usd is None and bool(tokens)
    cost = None if is_unpriced else spent(attempt, "usd")
    return [attempt.recording.latency_ms, cost, tokens and float(tokens)]


def summarize(
    state: State,
    comparer: Comparer,
    candidate: str | None,
    calibrations: Mapping[str, str],
    sample_rate: float,
) -> Summary:
    """With a candidate, both sides' rates are over the same traces: those that were compared."""
    rows = state.query(
        "SELECT marks, skip, count(*), sum(flagged) FROM traces WHERE NOT pending GROUP BY 1, 2"
    )
    groups = [(json.loads(marks), skip, count) for marks, skip, count, _ in rows]
    counted = [(marks, count) for marks, skip, count in groups if skip is None]
    skips = state.query(
        "SELECT skip, count(*), max(trace_id) FROM traces WHERE skip NOT NULL AND NOT pending "
        "GROUP BY 1 ORDER BY 2 DESC"
    )
    checks = comparer.checks
    unasked = set(comparer.agreements) - {*comparer.evaluators, WHOLE_OUTPUT}
    return Summary(
        workflow=state.standing.workflow,
        candidate=candidate,
        stopped=None,
        sample_rate=sample_rate,
        traces=sum(count for _, count in counted),
        flagged=sum(row[3] for row in rows),
        failed_in_production=sum(
            count for marks, _, count in groups if "fail" in map(marks[0].get, checks)
        ),
        spent_usd=state.standing.spent_usd,
        checks=[
            _check(name, counted, calibrations.get(name), paired=candidate is not None)
            for name in (COMPLETED, *checks)
        ],
        agreement={
            name: _rate(name, counted, 2)
            for name in comparer.agreements
            # A workflow that never writes should not find a row about actions.
            if candidate and (name not in unasked or any(name in marks[2] for marks, _ in counted))
        },
        measures=list(_measure_summaries(state, paired=candidate is not None)),
        skipped=[
            Skipped(reason=skip, explanation=SKIP_REASONS[skip], count=count, example=example)
            for skip, count, example in skips
        ],
        notes=[],
    )


def _rate(name: str, groups: list[tuple[_Marks, int]], side: int) -> Rate:
    seen: Counter[str | None] = Counter()
    for marks, count in groups:
        seen[marks[side].get(name)] += count
    passed, failed = seen["pass"], seen["fail"]
    return Counts(passed, failed, seen["unscored"], cases=passed + failed).shown()


def _check(
    name: str, groups: list[tuple[_Marks, int]], calibration: str | None, *, paired: bool
) -> CheckSummary:
    check = CheckSummary(name=name, production=_rate(name, groups, 0), calibration=calibration)
    if paired:
        moves: Counter[int] = Counter()
        for (theirs, ours, _), count in groups:
            if {theirs.get(name), ours.get(name)} <= {"pass", "fail"}:
                moves[(ours[name] == "pass") - (theirs[name] == "pass")] += count
        check.candidate, check.worse, check.better = _rate(name, groups, 1), moves[-1], moves[1]
        check.difference_interval = difference_interval(list(moves.elements())) if moves else None
    return check


def _measure_summaries(state: State, *, paired: bool) -> Iterator[MeasureSummary]:
    def sides(unit: str) -> list[tuple[float, ...]]:
        columns = [f"production_{unit}", f"candidate_{unit}"][: 1 + paired]
        known = " AND ".join(f"{column} NOT NULL" for column in columns)
        rows = state.query(
            f"SELECT {', '.join(columns)} FROM traces WHERE skip IS NULL AND {known} "
            f"ORDER BY rowid DESC LIMIT {_NEWEST_MEASURED}"
        )
        return list(zip(*rows, strict=True))

    def summary(name: str, unit: str, values: list[float]) -> MeasureSummary:
        candidate = values[1] if paired else None
        return MeasureSummary(name=name, unit=unit, production=values[0], candidate=candidate)

    if latencies := sides("ms"):
        for name, share in (("median latency", 0.5), ("p95 latency", 0.95)):
            yield summary(name, "ms", [quantile(side, share) for side in latencies])
    for name, unit in (("mean cost", "usd"), ("mean tokens", "tokens")):
        if any(map(any, amounts := sides(unit))):
            yield summary(name, unit, list(map(fmean, amounts)))
