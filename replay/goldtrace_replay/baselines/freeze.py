"""Running a trusted version once, and keeping its results as the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from goldtrace_replay.baselines.frozen import (
    FrozenBaseline,
    FrozenCase,
    freeze_draw,
    read_frozen,
    scored_content,
    with_recordings,
    write_frozen,
)
from goldtrace_replay.baselines.kinds import sources_of, version_of
from goldtrace_replay.cautions import hidden_refusal, unexplained_crashes
from goldtrace_replay.execution.description import Description
from goldtrace_replay.gate.evidence import COMPLETED, mark, overall_mark
from goldtrace_replay.gate.plan import repeats_for
from goldtrace_replay.gate.procedure import main_pass
from goldtrace_replay.gate.statistics import MAX_UNKNOWN_SHARE
from goldtrace_replay.gate.tally import Counts
from goldtrace_replay.progress import Progress
from goldtrace_replay.reports.wording import one_line
from goldtrace_replay.sampling.workbench import Workbench
from goldtrace_replay.suite import FROZEN_SUFFIX, Suite
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.draw import Draw
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import Rate, VersionInfo
from goldtrace_schemas.trace import Recording
from goldtrace_schemas.wording import counted, first_few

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
    bench = Workbench(suite, progress, resume=resume)
    dataset, evaluators = bench.dataset, bench.scorer.info
    recordings = _record(bench) if record else _recordings_so_far(bench, earlier)
    cases = with_recordings(dataset.cases, recordings)
    repeats = repeats_for(suite, len(cases))
    with bench.sampler({"candidate": suite.candidate}, cases) as sampler:
        bench.announce(bench.workload(repeats, 1))
        draws = sampler(main_pass(cases, repeats, ["candidate"]))
        description = sampler.described("candidate")
    _require_usable(bench, description, draws)
    notes = []
    if crashes := unexplained_crashes(description):
        notes.append(f"While the baseline was being frozen, it {crashes}")
        bench.progress.say(notes[-1])
    by_case: dict[str, list[Draw]] = {case.id: [] for case in cases}
    for draw in sorted(draws, key=lambda draw: draw.index):
        by_case[draw.case_id].append(draw)
    sources = sources_of(description, draws)
    baseline = FrozenBaseline(
        candidate=version_of(description, draws, dataset, evaluators),
        dataset=dataset.label,
        evaluators=evaluators,
        sources={name: sorted(sources[name]) for name in sorted(sources)},
        notes=notes,
        cases={
            case.id: FrozenCase(
                fingerprint=scored_content(case), draws=list(map(freeze_draw, by_case[case.id]))
            )
            for case in sorted(dataset.cases, key=lambda case: case.id)
        },
        recordings=dict(sorted(recordings.items())),
    )
    write_frozen(path, baseline)
    bench.remove_journals()
    if failing := sorted({d.case_id for d in draws if overall_mark(d, evaluators) == "fail"}):
        bench.progress.say(
            f"The baseline fails {counted(len(failing), 'case')}: {first_few(failing, 10)}."
        )
    in_use = path.resolve() == (suite.base_dir / (suite.frozen_file or "")).resolve()
    rates = {name: _rate(name, list(by_case.values())) for name in evaluators}
    return Freeze(path, in_use, baseline.candidate, len(cases), len(recordings), rates)


def _recordings_so_far(bench: Workbench, earlier: FrozenBaseline | None) -> dict[str, Recording]:
    suite = bench.suite
    if not earlier and suite.frozen_file and (suite.base_dir / suite.frozen_file).exists():
        earlier = read_frozen(suite.base_dir / suite.frozen_file)
    if not earlier or not earlier.recordings:
        return {}
    inputs = {fingerprint(case.input) for case in bench.dataset.cases if case.recorded is None}
    return {key: recording for key, recording in earlier.recordings.items() if key in inputs}


def _record(bench: Workbench) -> dict[str, Recording]:
    """Runs each hand-written case once, with the tools that only read running for real."""
    cases = {case.id: case for case in bench.dataset.cases if case.recorded is None}
    if not cases:
        return {}
    bare = list(cases.values())
    with bench.sampler({"candidate": bench.suite.candidate}, bare, record=True) as sampler:
        bench.progress.say(f"Recording the tool results of {counted(len(bare), 'case')}.")
        draws = sampler(main_pass(bare, 1, ["candidate"]))
        _require_usable(bench, sampler.described("candidate"), draws)
    return {
        fingerprint(cases[draw.case_id].input): _tool_results(draw.recording)
        for draw in draws
        if draw.recording.tool_calls or draw.recording.retrievals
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


def _require_usable(bench: Workbench, description: Description, draws: Sequence[Draw]) -> None:
    """A baseline full of holes would leave every later run undecided."""
    if bench.budget.exhausted:
        raise GoldtraceError("Nothing was frozen: the cost limit was reached. --resume carries on.")
    if all(mark(draw, COMPLETED) == "fail" for draw in draws):
        error = one_line(draws[0].recording.error, 500)
        raise GoldtraceError(f"Nothing was frozen: every run failed. The first said: {error}")
    for check in (COMPLETED, *bench.scorer.info):
        unknown = [draw for draw in draws if mark(draw, check) == "unscored"]
        if len(unknown) > MAX_UNKNOWN_SHARE * len(draws):
            first = unknown[0]
            reason = first.scores[check].reason if first.scores else first.recording.error
            hint = " --record gets tool results for hand-written cases."
            raise GoldtraceError(
                f"Nothing was frozen: {len(unknown)} of {len(draws)} runs could not be scored. "
                f"Case {first.case_id}: {one_line(reason, 500)}"
                + (hint if first.status == "diverged" else "")
            )
    if refusal := hidden_refusal(description, draws):
        raise GoldtraceError(f"Nothing was frozen: the workflow {refusal}")


def _rate(check: str, by_case: Sequence[Sequence[Draw]]) -> Rate:
    counts = Counts()
    for draws in by_case:
        counts.add_case([mark(draw, check) for draw in draws])
    return counts.shown()
