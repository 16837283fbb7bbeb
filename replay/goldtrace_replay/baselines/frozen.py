"""A frozen baseline: the results of one fresh run, in a file made for git."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from goldtrace_replay.baselines.scrubbing import scrubber
from goldtrace_replay.baselines.tools import BaselineTools
from goldtrace_replay.files import read_versioned, write_json
from goldtrace_schemas.attempt import Attempt, AttemptStatus
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case, Turn
from goldtrace_schemas.model import Model
from goldtrace_schemas.run import VersionInfo
from goldtrace_schemas.score import CallPair, EvaluatorInfo, Score, ScoreStatus
from goldtrace_schemas.sharing import SHARED_KEY, SharedWriter, SharingDocument
from goldtrace_schemas.trace import Recording, Usage

FROZEN_FORMAT = 2
_WITHOUT_VALUES: dict[str, Any] = {"approved": None, "actual": None, "first_difference": []}
FREEZE_HINT = "Run `goldtrace baseline freeze` on the version that you trust."
OUTDATED = Score(
    status="unscored", reason="the evaluator is new or has changed since the baseline was frozen"
)


class FrozenAttempt(Model):
    """No prompts, model replies or tool calls: what is compared, and the output to show."""

    status: AttemptStatus = "ok"
    output: Any = None
    error: str | None = None
    scores: dict[str, ScoreStatus] = Field(default_factory=dict)
    values: dict[str, float] = Field(default_factory=dict)  # of the scores that are numbers
    judged: dict[str, str] = Field(default_factory=dict)
    failures: dict[str, list[str]] = Field(default_factory=dict)  # their kinds, by evaluator
    calls: dict[str, list[CallPair]] = Field(default_factory=dict)  # without their arguments
    latency_ms: float | None = None
    usage: Usage = Field(default_factory=Usage)
    cost_usd: float | None = None


class FrozenCase(Model):
    fingerprint: str
    draws: list[FrozenAttempt]  # the attempts, under their stored name


class FrozenBaseline(SharingDocument):
    format: int = FROZEN_FORMAT
    candidate: VersionInfo
    commit: str | None = None  # the git commit that was run, if the suite is in a repository
    uncommitted: bool = False  # tracked files differed from that commit
    dataset: str
    evaluators: dict[str, EvaluatorInfo]
    sources: dict[str, list[str]] = Field(default_factory=dict)  # tools' source hashes, by name
    tools: BaselineTools | None = None  # release 0.1 did not try them
    notes: list[str] = Field(default_factory=list)  # for every run that is compared with it
    cases: dict[str, FrozenCase]
    # Tool results for hand-written cases, by the fingerprint of the input that led to them.
    recordings: dict[str, Recording] = Field(default_factory=dict)


def scored_content(case: Case) -> str:
    """A fingerprint of all in a case that could change a result."""
    labels = {"id", "tags", "critical", "review"}
    return fingerprint(case.model_dump(exclude=labels, exclude_defaults=True))


def with_recordings(cases: Sequence[Case], recordings: dict[str, Recording]) -> list[Case]:
    def filled(case: Case) -> Case:
        turns: list[Turn] = []
        for turn in case.earlier_turns:
            key = Case(input=turn.input, earlier_turns=turns).input_hash()
            turns.append(Turn.of(turn.input, turn.recorded or recordings.get(key)))
        recorded = case.recorded or recordings.get(case.input_hash())
        return case.model_copy(update={"recorded": recorded, "earlier_turns": turns})

    return [filled(case) if recordings else case for case in cases]


def learnt_for(cases: Sequence[Case], frozen: FrozenBaseline) -> dict[str, Recording]:
    """Give the results that were fetched live for these cases, unless a case has changed since."""
    learnt = frozen.tools.learnt if frozen.tools else {}
    return {
        case.id: learnt[case.id]
        for case in cases
        if case.id in learnt and frozen.cases[case.id].fingerprint == scored_content(case)
    }


def freeze_attempt(attempt: Attempt) -> FrozenAttempt:
    recording = attempt.recording
    return FrozenAttempt(
        status=attempt.status,
        output=recording.output,
        error=recording.error,
        scores={name: score.status for name, score in attempt.scores.items()},
        values={name: s.value for name, s in attempt.scores.items() if s.value is not None},
        judged={name: score.judged for name, score in attempt.scores.items() if score.judged},
        failures={name: s.failures for name, s in attempt.scores.items() if s.failures},
        calls={
            name: [pair.model_copy(update=_WITHOUT_VALUES) for pair in score.calls]
            for name, score in attempt.scores.items()
            if score.calls
        },
        latency_ms=None if recording.latency_ms is None else round(recording.latency_ms, 1),
        usage=recording.usage,
        cost_usd=recording.cost_usd,
    )


def thaw_attempt(
    frozen: FrozenAttempt, case_id: str, index: int, outdated: Sequence[str]
) -> Attempt:
    """The scores of the `outdated` evaluators no longer mean what they did."""
    scores = {
        name: Score(
            status=status,
            value=frozen.values.get(name),
            judged=frozen.judged.get(name),
            failures=frozen.failures.get(name, []),
            calls=frozen.calls.get(name, []),
        )
        for name, status in frozen.scores.items()
    }
    scores |= dict.fromkeys(outdated, OUTDATED)
    recording = Recording(
        output=frozen.output,
        error=frozen.error,
        latency_ms=frozen.latency_ms,
        usage=frozen.usage,
        cost_usd=frozen.cost_usd,
    )
    return Attempt(
        status=frozen.status,
        recording=recording,
        case_id=case_id,
        arm="baseline",
        index=index,
        scores=scores,
    )


def read_frozen(path: Path, remedy: str = FREEZE_HINT) -> FrozenBaseline:
    return read_versioned(path, FrozenBaseline, "frozen baseline", remedy)


def write_frozen(path: Path, baseline: FrozenBaseline) -> None:
    """Without the environment's secrets, or anything that looks like one."""
    writer = SharedWriter(FrozenBaseline)
    value = writer.dump(baseline, mode="json", exclude={"format"})
    value = {"format": FROZEN_FORMAT} | value | writer.shared()
    scrub = scrubber()
    for case in value["cases"].values():
        for attempt in case["draws"]:
            for field in attempt.keys() & {"output", "error"}:
                attempt[field] = scrub(attempt[field])
    for key in value.keys() & {"recordings", SHARED_KEY}:
        value[key] = scrub(value[key])
    if "learnt" in value.get("tools", ()):
        learnt = value["tools"]["learnt"]
        learnt |= {case_id: scrub(recording) for case_id, recording in learnt.items()}
    write_json(path, value, indent=1)
