"""Running a trusted version once, and keeping its results as the baseline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import fmean

from goldtrace_replay.baselines.commit import commit_of
from goldtrace_replay.baselines.frozen import (
    FrozenBaseline,
    FrozenCase,
    freeze_attempt,
    learnt_for,
    read_frozen,
    scored_content,
    with_recordings,
    write_frozen,
)
from goldtrace_replay.baselines.kinds import sources_of, version_of
from goldtrace_replay.baselines.tools import BaselineTools, learnt_live, reworded_share
from goldtrace_replay.candidates.info import CandidateInfo
from goldtrace_replay.candidates.python_candidate import Ladder
from goldtrace_replay.gate.depth import flaky_depth, frozen_depth
from goldtrace_replay.gate.evidence import COMPLETED, mark, overall_mark, value_of
from goldtrace_replay.gate.plan import default_rule
from goldtrace_replay.gate.procedure import main_pass
from goldtrace_replay.gate.rates import protects_nothing
from goldtrace_replay.gate.settings import percent
from goldtrace_replay.gate.statistics import EPSILON, MAX_UNKNOWN_SHARE, MIN_SCORED_SHARE
from goldtrace_replay.gate.tally import Counts
from goldtrace_replay.gate.units import count_units
from goldtrace_replay.placement import DEFAULT_FROZEN_FILE, placed
from goldtrace_replay.progress import Progress
from goldtrace_replay.running.actions import unneeded
from goldtrace_replay.running.context import RunContext
from goldtrace_replay.running.coverage_rules import hidden_refusal, unexplained_crashes
from goldtrace_replay.running.sampler import LiveSampler
from goldtrace_replay.running.trials import try_tools
from goldtrace_replay.suite import FROZEN_SUFFIX, Suite
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import Rate, VersionInfo
from goldtrace_schemas.trace import Recording
from goldtrace_schemas.wording import amount, counted, first_few, one_line


@dataclass(frozen=True)
class Freeze:
    path: Path
    in_use: bool  # the suite's `baseline:` names this file
    candidate: VersionInfo
    cases: int
    recorded: int  # inputs whose tool results the file holds
    rates: dict[str, Rate]
    means: dict[str, float]  # of the evaluators that gave numbers
    attempts: int
    cost_usd: float | None  # of the workflow and the judge; None if a price is unknown
    commit: str | None
    notes: list[str]  # how the gate will treat this baseline


def freeze(
    suite: Suite,
    output: Path | None = None,
    *,
    record: bool = False,
    resume: bool = False,
    progress: Progress | None = None,
) -> Freeze:
    file = suite.frozen_file or placed(suite.base_dir, DEFAULT_FROZEN_FILE)
    path = (output or suite.base_dir / file).absolute()
    if path.suffix != FROZEN_SUFFIX:
        raise GoldtraceError(f"A frozen baseline's name must end in {FROZEN_SUFFIX}: {path}")
    # Reading it first keeps some other file from being overwritten.
    remedy = "Delete it, or name another file with --output."
    earlier = read_frozen(path, remedy) if path.exists() else None
    context = RunContext(suite, progress, resume=resume)
    dataset, evaluators = context.dataset, context.scorer.info
    recordings = _record(context) if record else _recordings_so_far(context, earlier)
    cases = with_recordings(dataset.cases, recordings)
    tried = try_tools(suite, suite.candidate, cases)
    learnt = learnt_for(dataset.cases, earlier) if earlier and not record else {}
    context.ladder = Ladder(tried.local, learnt)
    with context.sampler({"candidate": suite.candidate}, cases) as sampler:
        sampler.learns_from = "candidate"
        attempts = _attempts(context, sampler, cases)
        description = sampler.described("candidate")
    _require_usable(context, description, attempts)
    commit, uncommitted = commit_of(suite.candidate, suite.base_dir, path, description.files)
    notes = tried.notes
    if tried.local:
        names = first_few(tried.local, 10)
        context.progress.say(f"Local tools, which run for real with no connection: {names}.")
    if crashes := unexplained_crashes(description):
        notes.append(f"While the baseline was being frozen, it {crashes}")
        context.progress.say(notes[-1])
    by_case = _by_case(attempts)
    sources = sources_of(description, attempts)
    baseline = FrozenBaseline(
        candidate=version_of(description, attempts, dataset, evaluators),
        commit=commit,
        uncommitted=uncommitted,
        dataset=dataset.label,
        evaluators=evaluators,
        sources={name: sorted(sources[name]) for name in sorted(sources)},
        tools=BaselineTools(
            local=tried.local,
            reworded=reworded_share(attempts),
            learnt=learnt_live(attempts, description.steps, learnt),
        ),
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
    counts = {name: _count(name, list(by_case.values())) for name in evaluators}
    hidden = unneeded(suite, evaluators, attempts)
    hidden |= {name for name, info in evaluators.items() if info.pairwise}
    return Freeze(
        path=path,
        in_use=in_use,
        candidate=baseline.candidate,
        cases=len(cases),
        recorded=len(recordings),
        rates={name: each.shown() for name, each in counts.items() if name not in hidden},
        means={name: fmean(found) for name in evaluators if (found := _values(name, attempts))},
        attempts=len(attempts),
        cost_usd=None if context.budget.unpriced else context.budget.spent,
        commit=commit,
        notes=list(_gate_notes(context, counts)),
    )


def _attempts(context: RunContext, sampler: LiveSampler, cases: Sequence[Case]) -> list[Attempt]:
    depth = frozen_depth(context.suite, count_units(cases))
    context.announce(context.workload(depth, 1))
    attempts = sampler(main_pass(cases, depth, ["candidate"]))
    _require_usable(context, sampler.described("candidate"), attempts)
    deeper = flaky_depth(context.suite, [*_by_case(attempts).values()], [*context.scorer.info])
    if deeper > depth:
        more = context.workload(deeper - depth, 1)
        context.progress.say(f"Many cases give varying results, so it takes another {more}.")
        attempts += sampler(main_pass(cases, deeper, ["candidate"], start=depth))
    return attempts


def _by_case(attempts: Sequence[Attempt]) -> dict[str, list[Attempt]]:
    by_case: dict[str, list[Attempt]] = {}
    for attempt in sorted(attempts, key=lambda attempt: attempt.index):
        by_case.setdefault(attempt.case_id, []).append(attempt)
    return by_case


def _gate_notes(context: RunContext, counts: Mapping[str, Counts]) -> Iterator[str]:
    for name, info in context.scorer.info.items():
        rate = counts[name].rate
        fact = f"The baseline passes `{name}` in {amount(rate, 'rate')} of its scored attempts"
        written = [rule for rule in (context.suite.gate or {}).get(name, []) if rule.tag is None]
        floors = [rule.min for rule in written if rule.min is not None]
        if floors:
            if rate is not None and rate < max(floors) - EPSILON:
                yield (
                    f"{fact}, so it misses the suite's own floor of {percent(max(floors))}. "
                    "Lower the floor, or use `max_drop: 0%`."
                )
        elif protects_nothing(counts[name]):
            yield f"{fact}. That protects nothing, so a replay that does no better will exit 3."
        elif not written and (
            floor := default_rule(name, info, "frozen").respecting(rate).waived_floor
        ):
            yield f"{fact}, below the default floor of {percent(floor)}, so the default is no drop."


def _recordings_so_far(context: RunContext, earlier: FrozenBaseline | None) -> dict[str, Recording]:
    suite = context.suite
    if not earlier and suite.frozen_file and (suite.base_dir / suite.frozen_file).exists():
        earlier = read_frozen(suite.base_dir / suite.frozen_file)
    if not earlier or not earlier.recordings:
        return {}
    inputs = {case.input_hash() for case in context.dataset.cases if case.recorded is None}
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
        cases[attempt.case_id].input_hash(): _tool_results(attempt.recording, context.started_at)
        for attempt in attempts
        if attempt.recording.tool_calls or attempt.recording.retrievals
    }


def _tool_results(recording: Recording, started_at: datetime) -> Recording:
    volatile = {"span_id": None}
    return Recording(
        started_at=started_at,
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
        # A real agent often leaves its recording. Any other unknown is a fault in the set-up.
        faults = [attempt for attempt in unknown if attempt.status != "diverged"]
        too_faulty = len(faults) > MAX_UNKNOWN_SHARE * len(attempts)
        if too_faulty or len(unknown) > (1 - MIN_SCORED_SHARE) * len(attempts):
            first = (faults if too_faulty else unknown)[0]
            reason = first.scores[check].reason if first.scores else first.recording.error
            hint = " --record gets tool results for hand-written cases."
            raise GoldtraceError(
                f"Nothing was frozen: {len(unknown)} of {len(attempts)} runs could not be scored. "
                f"Case {first.case_id}: {one_line(reason, 500)}"
                + (hint if first.status == "diverged" else "")
            )
    if refusal := hidden_refusal(description, attempts):
        raise GoldtraceError(f"Nothing was frozen: the workflow {refusal}")


def _values(check: str, attempts: Sequence[Attempt]) -> list[float]:
    return [value for each in attempts if (value := value_of(each, check)) is not None]


def _count(check: str, by_case: Sequence[Sequence[Attempt]]) -> Counts:
    counts = Counts()
    for attempts in by_case:
        counts.add_case([mark(attempt, check) for attempt in attempts])
    return counts
