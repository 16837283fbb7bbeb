"""Puts a suite's judges to the outputs that people have labelled."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from goldtrace.client import connect
from goldtrace_replay.calibration.agreement import Agreement
from goldtrace_replay.calibration.labels import Label, Labels, read_labels
from goldtrace_replay.calibration.record import (
    Calibration,
    add_calibrations,
    read_calibrations,
)
from goldtrace_replay.gate.procedure import AttemptRequest
from goldtrace_replay.gate.statistics import MAX_UNKNOWN_SHARE
from goldtrace_replay.progress import Progress
from goldtrace_replay.running.budget import Budget, unpriced_judge_notes
from goldtrace_replay.running.scoring import OVER_BUDGET, score_stored, scorer_of
from goldtrace_replay.suite import Suite
from goldtrace_replay.traffic import workflow_of
from goldtrace_schemas.attempt import outcome_of
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.score import Score
from goldtrace_schemas.wording import counted, suggest


@dataclass
class JudgeResult:
    name: str
    version: str
    left_out: Counter[str]
    counts: Agreement = field(default_factory=Agreement)
    disagreements: list[tuple[Label, Score]] = field(default_factory=list)
    problem: str | None = None  # why the figures are not kept

    def to_json(self) -> dict[str, Any]:
        figures = {
            name: figure and {"value": figure.value, "interval": [figure.low, figure.high]}
            for name, figure in self.counts.figures().items()
        }
        return {
            "name": self.name,
            "version": self.version,
            "labels": self.counts.total,
            "counts": self.counts.model_dump(),
            **figures,
            "left_out": dict(self.left_out),
            "problem": self.problem,
            "disagreements": [
                {
                    "source": label.source,
                    "kind": "false_flag" if label.approved else "missed_flag",
                    "input": label.case.input,
                    "output": label.recording.output,
                    "reviewer_note": label.note,
                    "judge_reason": score.reason,
                }
                for label, score in self.disagreements
            ],
        }


def calibrate(
    suite: Suite,
    names: Sequence[str],
    progress: Progress,
    *,
    workflow: str | None,
    tag: str | None,
    limit: int,
) -> tuple[list[JudgeResult], Path | None]:
    """Also gives the file, if any judge's figures were written to it."""
    chosen = _chosen(suite, names)
    read_calibrations(suite)  # a file that cannot be added to is refused before any judge is paid
    info = scorer_of(suite).info
    workflow = workflow or workflow_of(suite)
    with connect() as client:
        labels = read_labels(client, suite, workflow, tag, limit)
    if not labels.found:
        reasons = "".join(f" Left out, as {why}: {n}." for why, n in labels.left_out.items())
        raise GoldtraceError(
            f"People have labelled no output of {workflow or 'this suite'}.{reasons} Review traces "
            "with `goldtrace review next`, or grade a run with `goldtrace runs sign-off`."
        )
    # As in the gate, an output that fails a format check never reaches a judge.
    formats = [name for name in info if info[name].layer == "format"]
    outcomes = [
        (AttemptRequest(each.case, "baseline", 0), outcome_of(each.recording))
        for each in labels.found
    ]
    progress.say(f"Judging {counted(len(outcomes), 'labelled output')}.")
    for note in unpriced_judge_notes(suite, chosen):
        progress.say(note)
    budget, results = Budget(suite.max_cost), []
    for name in chosen:
        scorer = scorer_of(suite, [*formats, name])
        attempts = score_stored(scorer, outcomes, suite.concurrency, budget, progress)
        scores = [attempt.scores[name] if attempt else OVER_BUDGET for attempt in attempts]
        results.append(_compare(name, info[name].version, labels, scores))
    today = datetime.now(UTC).date()
    measured = {
        each.version: Calibration(evaluator=each.name, measured_on=today, counts=each.counts)
        for each in results
        if not each.problem
    }
    return results, add_calibrations(suite, measured) if measured else None


def _chosen(suite: Suite, names: Sequence[str]) -> list[str]:
    judges = suite.deciding_judges
    if not judges:
        raise GoldtraceError(
            "The suite has no judge to calibrate. Add an evaluator such as "
            "`{type: judge, criterion: hallucination, model: YOUR_MODEL}`. "
            "One with a `scale` needs a `threshold`, and a pairwise one cannot be calibrated."
        )
    if unknown := [name for name in names if name not in judges]:
        raise GoldtraceError(
            f"The suite has no judge `{unknown[0]}`. {suggest(unknown[0], judges)}"
        )
    return list(dict.fromkeys(names or judges))


def _compare(name: str, version: str, labels: Labels, scores: Sequence[Score]) -> JudgeResult:
    result = JudgeResult(name, version, labels.left_out.copy())
    alike: dict[str, list[tuple[Label, Score]]] = defaultdict(list)
    unscored = [score for score in scores if score.status == "unscored"]
    for label, score in zip(labels.found, scores, strict=True):
        if score.status == "unscored":
            result.left_out["the judge gave no verdict"] += 1
        elif score.judged is None:
            result.left_out["the judge is not asked about such an output"] += 1
        else:
            alike[score.judged].append((label, score))
    for group in alike.values():
        if len({label.approved for label, _ in group}) > 1:
            result.left_out["reviewers disagree"] += len(group)
            continue
        result.left_out += Counter({"it repeats another output": len(group) - 1})
        _count(result, *group[0])
    if len(unscored) > MAX_UNKNOWN_SHARE * (len(unscored) + sum(map(len, alike.values()))):
        result.problem = (
            f"The judge gave no verdict on {counted(len(unscored), 'output')}, which is too many "
            f"to go by: {unscored[0].reason}"
        )
    elif not result.counts.total:
        result.problem = "No labelled output is one that this judge decides."
    return result


def _count(result: JudgeResult, label: Label, score: Score) -> None:
    counts, passed = result.counts, score.status == "pass"
    counts.both_pass += label.approved and passed
    counts.both_fail += not label.approved and not passed
    counts.missed_flags += not label.approved and passed
    counts.false_flags += label.approved and not passed
    if label.approved != passed:
        result.disagreements.append((label, score))
