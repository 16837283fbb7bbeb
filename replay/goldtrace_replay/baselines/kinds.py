"""The kinds of baseline, each giving the gate its attempts and saying what it is."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from goldtrace_curation.source import Dataset
from goldtrace_replay.baselines.frozen import (
    FREEZE_HINT,
    FrozenBaseline,
    learnt_for,
    scored_content,
    thaw_attempt,
)
from goldtrace_replay.baselines.tools import BaselineTools, reworded_share
from goldtrace_replay.candidates.fingerprints import describe_version
from goldtrace_replay.candidates.info import CandidateInfo
from goldtrace_replay.gate.procedure import AttemptRequest
from goldtrace_replay.gate.verdicts import Finding, case_rule
from goldtrace_schemas.attempt import Attempt, Outcome, outcome_of
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import RuleResult, VersionInfo
from goldtrace_schemas.score import EvaluatorInfo, Score
from goldtrace_schemas.trace import Recording
from goldtrace_schemas.wording import first_few

Evaluators = Mapping[str, EvaluatorInfo]


@dataclass
class Baseline:
    version: VersionInfo | None = None
    attempts: list[Attempt] = field(default_factory=list)  # those that exist before the run
    sources: dict[str, set[str]] = field(default_factory=dict)  # tools' source hashes, by name
    coverage_rules: list[RuleResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tools: BaselineTools | None = None  # None where its own tools have not been tried
    may_hold_chunks: bool = False  # Release 0.1 scored a streamed answer as a list.


def recorded_outcomes(cases: Sequence[Case]) -> list[tuple[AttemptRequest, Outcome]]:
    return [
        (AttemptRequest(case, "baseline", 0), outcome_of(recorded))
        for case in cases
        if (recorded := case.recorded) and recorded.has_outcome
    ]


def recorded_sources(cases: Sequence[Case]) -> dict[str, set[str]]:
    return called_sources(case.recorded for case in cases if case.recorded)


def called_sources(recordings: Iterable[Recording]) -> dict[str, set[str]]:
    sources: dict[str, set[str]] = {}
    for recording in recordings:
        for call in (*recording.tool_calls, *recording.retrievals):
            if call.source_hash:
                sources.setdefault(call.name, set()).add(call.source_hash)
    return sources


def sources_of(description: CandidateInfo, attempts: Sequence[Attempt]) -> dict[str, set[str]]:
    """Two functions may share a name, as two versions in one file do, so the called ones count."""
    steps = description.steps
    defined = {name: set(step.source_hashes) for name, step in steps.items() if step.source_hashes}
    return defined | called_sources(attempt.recording for attempt in attempts)


def recorded_baseline(dataset: Dataset, evaluators: Evaluators) -> Baseline:
    """Its attempts are still to be scored."""
    recordings = [outcome.recording for _, outcome in recorded_outcomes(dataset.cases)]
    version = describe_version(
        CandidateInfo(reference="recorded"), recordings, evaluators, dataset.hash
    )
    version.fingerprint = None  # production's code is not known
    return Baseline(version, sources=recorded_sources(dataset.cases))


def live_baseline(
    description: CandidateInfo,
    attempts: Sequence[Attempt],
    dataset: Dataset,
    evaluators: Evaluators,
) -> Baseline:
    version = version_of(description, attempts, dataset, evaluators)
    tools = BaselineTools(reworded=reworded_share(attempts))
    return Baseline(version, sources=sources_of(description, attempts), tools=tools)


def version_of(
    description: CandidateInfo,
    attempts: Sequence[Attempt],
    dataset: Dataset,
    evaluators: Evaluators,
) -> VersionInfo:
    recordings = [attempt.recording for attempt in attempts if not attempt.rerun]
    return describe_version(description, recordings, evaluators, dataset.hash)


def frozen_baseline(
    frozen: FrozenBaseline, reference: str, dataset: Dataset, evaluators: Evaluators
) -> Baseline:
    """Only results that still mean the same are compared, and the run warns of the rest."""
    # Release 0.1 did not score actions. Its baselines still hold for all that they did score.
    newer = [name for name in evaluators if evaluators[name].by_default]
    newer = [name for name in newer if name not in frozen.evaluators]
    assumed = [name for name in newer if evaluators[name].idle]  # Nothing was to be written.
    notes = frozen.notes + [
        f"The baseline was frozen before `{name}` was scored, so that is held to its floor alone "
        "until `goldtrace baseline freeze` has run."
        for name in newer
        if name not in assumed
    ]
    outdated = [
        name
        for name, info in evaluators.items()
        if name not in newer
        and not info.pairwise  # It reads the frozen outputs, and no frozen score.
        and (name not in frozen.evaluators or frozen.evaluators[name].version != info.version)
    ]
    unchanged = [
        case.id
        for case in dataset.cases
        if case.id in frozen.cases and frozen.cases[case.id].fingerprint == scored_content(case)
    ]
    if not unchanged:
        raise GoldtraceError(
            f"The baseline {reference} was frozen on {frozen.dataset}, and holds none of these "
            f"cases as they are now. {FREEZE_HINT}"
        )
    differences = []
    if frozen.candidate.fingerprints.get("dataset") != dataset.hash[:16]:
        differences.append(
            f"on another version of the dataset ({len(frozen.cases)} cases; {len(unchanged)} of "
            f"today's {len(dataset.cases)} are unchanged and compared)"
        )
    if outdated:
        differences.append(f"with other evaluators ({first_few(outdated)} cannot be compared)")
    elif dropped := [
        name
        for name, info in frozen.evaluators.items()
        if name not in evaluators and not (info.by_default or info.pairwise)
    ]:
        differences.append(f"with other evaluators ({first_few(dropped)} is gone)")
    coverage_rules = []
    if differences:
        explanation = f"It was frozen {' and '.join(differences)}: run `goldtrace baseline freeze`."
        finding = Finding("warn", explanation)
        coverage_rules.append(
            case_rule("baseline", "coverage", "is current", finding, blocking=False)
        )
    attempts = [
        thaw_attempt(attempt, case_id, index, outdated)
        for case_id in unchanged
        for index, attempt in enumerate(frozen.cases[case_id].draws)
    ]
    for attempt in attempts:
        attempt.scores |= dict.fromkeys(assumed, Score(status="pass"))
    version = frozen.candidate.model_copy(update={"reference": reference})
    sources = {name: set(hashes) for name, hashes in frozen.sources.items()}
    learnt = learnt_for(dataset.cases, frozen)
    tools = frozen.tools and frozen.tools.model_copy(update={"learnt": learnt})
    return Baseline(version, attempts, sources, coverage_rules, notes, tools)
