"""Running a trusted version once, and keeping its results as the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from goldtrace_replay.baselines.frozen import (
    FrozenBaseline,
    FrozenCase,
    freeze_attempt,
    read_frozen,
    scored_content,
    with_recordings,
    write_frozen,
)
from goldtrace_replay.baselines.kinds import sources_of, version_of
from goldtrace_replay.candidates.info import CandidateInfo
from goldtrace_replay.gate.evidence import COMPLETED, mark, overall_mark
from goldtrace_replay.gate.plan import repeats_for
from goldtrace_replay.gate.procedure import main_pass
from goldtrace_replay.gate.statistics import MAX_UNKNOWN_SHARE
from goldtrace_replay.gate.tally import Counts
from goldtrace_replay.progress import Progress
from goldtrace_replay.running.context import RunContext
from goldtrace_replay.running.coverage_rules import hidden_refusal, unexplained_crashes
from goldtrace_replay.suite import FROZEN_SUFFIX, Suite
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import Rate, VersionInfo
from goldtrace_schemas.trace import Recording
from goldtrace_schemas.wording import counted, first_few, one_line

DEFAULT_FROZEN_FILE = "baselines/main.json"


@dataclass(frozen=True)
class Freeze:
    path: Path
    in_use: bool  # the suite's `baseline:` names this file
    candidate: VersionInfo
    cases: int
    recorded: int  # inputs whose tool results the file holds
    rates: dict[str, Rate]


def freeze(
    suite: Suite,
    output: Path | None = None,
    *,
    record: bool = False,
    resume: bool = False,
    progress: Progress | None = None,
) -> Freeze:
    path = (output or suite.base_dir / (suite.frozen_file or DEFAULT_FROZEN_FILE)).absolute()
    if path.suffix != FROZEN_SUFFIX:
        raise GoldtraceError(f"A frozen baseline's name must end in {FROZEN_SUFFIX}: {path}")
    # Reading it first keeps some other file from being overwritten.
    remedy = "Delete it, or name another file with --output."
    earlier = read_frozen(path, remedy) if path.exists() else None
    context = RunContext(suite, progress, resume=resume)
    dataset, evaluators = context.dataset, context.scorer.info
    recordings = _record(context) if record else _recordings_so_far(context, earlier)
    cases = with_recordings(dataset.cases, recordings)
    repeats = repeats_for(suite, len(cases))
    with context.sampler({"candidate": suite.candidate}, cases) as sampler:
        context.announce(context.workload(repeats, 1))
        attempts = sampler(main_pass(cases, repeats, ["candidate"]))
        description = sampler.described("candidate")
    _require_usable(context, description, attempts)
    notes = []
    if crashes := unexplained_crashes(description):
        notes.append(f"While the baseline was being frozen, it {crashes}")
        context.progress.say(notes[-1])
    by_case: dict[str, list[Attempt]] = {case.id: [] for case in cases}
    for attempt in sorted(attempts, key=lambda attempt: attempt.index):
        by_case[attempt.case_id].append(attempt)
    sources = sources_of(description, attempts)
    baseline = FrozenBaseline(
        candidate=version_of(description, attempts, dataset, evaluators),
        dataset=dataset.label,
        evaluators=evaluators,
        sources={name: sorted(sources[name]) for name in sorted(sources)},
        notes=notes,
        cases={
            case.id: FrozenCase(
                fingerprint=scored_content(case),
                draws=list(map(freeze_attempt, by_case[case.id])),
            )
            for case in sorted(dataset.cases, key=lambda case: case.id)
        },
        recordings=dict(sorted(recordings.items())),
    )
    write_frozen(path, baseline)
    context.remove_journals()
    if failing := sorted({d.case_id for d in attempts if overall_mark(d, evaluators) == "fail"}):
        context.progress.say(
            f"The baseline fails {counted(len(failing), 'case')}: {first_few(failing, 10)}."
        )
    in_use = path.resolve() == (suite.base_dir / (suite.frozen_file or "")).resolve()
    rates = {name: _rate(name, list(by_case.values())) for name in evaluators}
    return Freeze(path, in_use, baseline.candidate, len(cases), len(recordings), rates)


def _recordings_so_far(context: RunContext, earlier: FrozenBaseline | None) -> dict[str, Recording]:
    suite = context.suite
    if not earlier and suite.frozen_file and (suite.base_dir / suite.frozen_file).exists():
        earlier = read_frozen(suite.base_dir / suite.frozen_file)
    if not earlier or not earlier.recordings:
        return {}
    inputs = {fingerprint(case.input) for case in context.dataset.cases if case.recorded is None}
    return {key: recording for key, recording in earlier.recordings.items() if key in inputs}


def _record(context: RunContext) -> dict[str, Recording]:
    """Runs each hand-written case once, with the tools that only read running for real."""
    cases = {case.id: case for case in context.dataset.cases if case.recorded is None}
    if not cases:
        return {}
    bare = list(cases.values())
    with context.sampler({"candidate": context.suite.candidate}, bare, record=True) as sampler:
        context.progress.say(f"Recording the tool results of {counted(len(bare), 'case')}.")
        attempts = sampler(main_pass(bare, 1, ["candidate"]))
        _require_usable(context, sampler.described("candidate"), attempts)
    return {
        fingerprint(cases[attempt.case_id].input): _tool_results(attempt.recording)
        for attempt in attempts
        if attempt.recording.tool_calls or attempt.recording.retrievals
    }


def _tool_results(recording: Recording) -> Recording:
    volatile = {"span_id": None}
    return Recording(
        tool_calls=[
            call.model_copy(update=volatile)
            for call in recording.tool_calls
            if call.answered_from == "live"
        ],
        retrievals=[
            call.model_copy(update=volatile)
            for call in recording.retrievals
            if call.answered_from == "live"
        ],
    )


def _require_usable(
    context: RunContext, description: CandidateInfo, attempts: Sequence[Attempt]
) -> None:
    """A baseline full of holes would leave every later run undecided."""
    if context.budget.exhausted:
        raise GoldtraceError("Nothing was frozen: the cost limit was reached. --resume carries on.")
    if all(mark(attempt, COMPLETED) == "fail" for attempt in attempts):
        error = one_line(attempts[0].recording.error, 500)
        raise GoldtraceError(f"Nothing was frozen: every run failed. The first said: {error}")
    for check in (COMPLETED, *context.scorer.info):
        unknown = [attempt for attempt in attempts if mark(attempt, check) == "unscored"]
        if len(unknown) > MAX_UNKNOWN_SHARE * len(attempts):
            first = unknown[0]
            reason = first.scores[check].reason if first.scores else first.recording.error
            hint = " --record gets tool results for hand-written cases."
            raise GoldtraceError(
                f"Nothing was frozen: {len(unknown)} of {len(attempts)} runs could not be scored. "
                f"Case {first.case_id}: {one_line(reason, 500)}"
                + (hint if first.status == "diverged" else "")
            )
    if refusal := hidden_refusal(description, attempts):
        raise GoldtraceError(f"Nothing was frozen: the workflow {refusal}")


def _rate(check: str, by_case: Sequence[Sequence[Attempt]]) -> Rate:
    counts = Counts()
    for attempts in by_case:
        counts.add_case([mark(attempt, check) for attempt in attempts])
    return counts.shown()
