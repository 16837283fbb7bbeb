"""One comparison, from the candidates' suites to a stored run for each."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Literal

from goldtrace_replay.baselines.kinds import Baseline, recorded_outcomes
from goldtrace_replay.candidates.info import CandidateInfo
from goldtrace_replay.candidates.settings import CandidateSpec, PromptCandidate
from goldtrace_replay.comparing.figures import STOPPED_EARLY
from goldtrace_replay.comparing.race import Entrant, Result, Version, race
from goldtrace_replay.gate.plan import GatePlan
from goldtrace_replay.gate.procedure import AttemptRequest
from goldtrace_replay.gate.verdicts import Finding, case_rule
from goldtrace_replay.progress import Progress
from goldtrace_replay.running.chunks import scored_as_text
from goldtrace_replay.running.context import RunContext
from goldtrace_replay.running.runner import assemble, prepare
from goldtrace_replay.running.sampler import LiveSampler
from goldtrace_replay.running.trials import TriedTools, tools_for_replay
from goldtrace_replay.runs.run_store import save_run
from goldtrace_replay.suite import Suite
from goldtrace_schemas.attempt import Arm, Attempt
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import Entry, Preference, Run
from goldtrace_schemas.wording import counted


@dataclass
class _Side:
    """A candidate, or the live baseline, with all that runs it."""

    name: str
    arm: Arm
    spec: CandidateSpec
    context: RunContext
    plan: GatePlan
    baseline: Baseline
    tried: TriedTools = field(default_factory=TriedTools)
    sampler: LiveSampler = field(init=False)
    version: Version = field(init=False)


class _Overall(Progress):
    """Counts the calls against the announced total, though the rounds ask for a few at a time."""

    def __init__(self, shown: Progress) -> None:
        self._shown = shown
        self._unasked: int | None = None  # None while stored outputs are scored, which is no call

    def start(self, calls: int) -> None:
        self._unasked = calls
        self._shown.expect(calls)

    def say(self, message: str) -> None:
        self._shown.say(message)

    def expect(self, attempts: int) -> None:
        if self._unasked is not None:
            self._shown.expect(max(attempts - self._unasked, 0))
            self._unasked = max(self._unasked - attempts, 0)

    def advance(self) -> None:
        if self._unasked is not None:
            self._shown.advance()


class Comparison:
    """Plans every candidate's run when it is made, so that a mistake in one costs nothing."""

    def __init__(
        self,
        written: Suite,
        suites: Mapping[str, Suite],
        progress: Progress | None = None,
        *,
        resume: bool = False,
    ) -> None:
        """`written` is the suite that a live baseline runs under."""
        self._progress, self._resume = _Overall(progress or Progress()), resume
        self._env = written.env
        self._candidates: list[_Side] = []
        if len(set(map(_takes_steps, suites.values()))) > 1:
            raise GoldtraceError(
                "With `call: every` each model call is a case, so such a candidate cannot be "
                "compared with one that answers whole cases. Give it to all of them, or to none."
            )
        for name, suite in suites.items():
            self._candidates.append(self._planned(name, "candidate", suite.candidate, suite))
        # A prompt candidate has no actions to score, so the baseline is scored as the others are.
        self._widest = max(self._candidates, key=lambda side: len(side.context.scorer.info))
        self._live: _Side | None = None
        first = next(iter(suites.values()))
        if _takes_steps(first) or _takes_steps(written):
            written = first
        if spec := self._candidates[0].context.suite.live_baseline:
            self._live = self._planned("the baseline", "baseline", spec, written)
            self._live.context.scorer = self._widest.context.scorer
        self._sides = [*filter(None, [self._live]), *self._candidates]

    def _planned(self, name: str, arm: Arm, spec: CandidateSpec, suite: Suite) -> _Side:
        first = self._candidates[0] if self._candidates else None
        dataset = first.context.dataset if first and not _takes_steps(suite) else None
        context = RunContext(suite, self._progress, resume=self._resume, dataset=dataset)
        return _Side(name, arm, spec, context, *prepare(context))

    @property
    def spent(self) -> float:
        """Give the dollars spent on all the candidates, the baseline and the judges."""
        return sum(side.context.budget.own_usd for side in self._sides)

    @property
    def cost(self) -> float | None:
        """Give what was spent, or None if some model has no price."""
        return None if any(side.context.budget.unpriced for side in self._sides) else self.spent

    @property
    def calls(self) -> int:
        """Count the main pass's calls of the workflow."""
        return sum(len(side.plan.cases) * side.plan.repeats for side in self._sides)

    def workload(self) -> str:
        plan = self._widest.plan
        factors = counted(len(plan.cases), "case")
        factors += f" × {plan.repeats} repeats" if plan.repeats > 1 else ""
        factors += f" for {counted(len(self._candidates), 'candidate')}"
        factors += " and the baseline" if self._live else ""
        judged = sum(side.context.workload(plan.repeats, 1).judge_calls for side in self._sides)
        if plan.baseline == "recorded":
            recorded = (request.case for request, _ in recorded_outcomes(plan.cases))
            judged += sum(map(self._widest.context.scorer.judge_calls, recorded))
        of_judge = f" and {judged:,} of the judge" if judged else ""
        return f"up to {counted(self.calls, 'call')} of the workflow ({factors}){of_judge}"

    def check(self) -> None:
        """Load every version, and run no case."""
        for side in self._sides:
            with _naming(side), side.context.executors({side.arm: side.spec}, side.plan.cases):
                pass

    def run(
        self, prefer: Preference = "cheapest", fail_on: Literal["block", "warn"] = "block"
    ) -> list[Run]:
        """Store a run for each candidate. The runs remember the two choices, for the web app."""
        with ExitStack() as stack:
            for side in self._sides:
                self._open(side, stack)
            self._progress.say(f"Making {self.workload()}, and reruns of any that fail.")
            recorded = self._scored_recordings()
            entrants = [_entrant(side, recorded) for side in self._candidates]
            self._progress.start(self.calls)
            results = race(entrants, self._live.version if self._live else None, self._learn)
            ids = [side.context.run_id for side in self._candidates]
            runs = [self._run_of(*each) for each in zip(self._candidates, results, strict=True)]
        for side, run in zip(self._candidates, runs, strict=True):
            run.entry = Entry(name=side.name, runs=ids, prefer=prefer, fail_on=fail_on)
            save_run(run)
        if not any(side.context.budget.exhausted for side in self._sides):
            for side in self._sides:
                side.context.remove_journals()
        return runs

    def _open(self, side: _Side, stack: ExitStack) -> None:
        context, cases = side.context, side.plan.cases
        live = self._live
        with _naming(side):
            if live and isinstance(live.spec, str) and side is not live:
                side.tried = live.tried
            elif side is not live or isinstance(side.spec, str):
                side.tried = tools_for_replay(context.suite, side.baseline, cases)
            context.ladder = side.tried.ladder(side.baseline)
            side.sampler = stack.enter_context(context.sampler({side.arm: side.spec}, cases))
        side.sampler.learns_from = None  # `_learn` does this for all the sides at once.

        def sample(requests: Sequence[AttemptRequest]) -> list[Attempt]:
            context.budget.others_usd = self.spent - context.budget.own_usd
            return side.sampler(requests)

        side.version = Version(side.arm, sample)

    def _scored_recordings(self) -> list[Attempt]:
        side = self._widest
        is_recorded = side.plan.baseline == "recorded"
        return side.sampler.score(recorded_outcomes(side.plan.cases)) if is_recorded else []

    def _learn(self) -> None:
        """Show the evaluators which values a live baseline generates anew, and score again."""
        if not (live := self._live):
            return
        theirs = list(live.version.attempts.values())
        cases = {case.id: case for case in live.plan.cases}
        for side in self._candidates:
            scorer = side.context.scorer
            if names := scorer.learn(theirs):
                for each in (side, live) if side is self._widest else (side,):
                    each.version.attempts = {
                        key: scorer.score_again(cases[attempt.case_id], attempt, names)
                        for key, attempt in each.version.attempts.items()
                    }

    def _run_of(self, side: _Side, result: Result) -> Run:
        budget = side.context.budget
        budget.others_usd = self.spent - budget.own_usd
        described: dict[Arm, CandidateInfo] = {"candidate": side.sampler.described("candidate")}
        if self._live:
            described["baseline"] = self._live.sampler.described("baseline")
            budget.exhausted |= self._live.context.budget.exhausted
        run = assemble(
            side.context, side.plan, result.decision, side.baseline, described, side.tried
        )
        if side.context.suite.env != self._env:  # Only its variables tell it from the others.
            run.candidate.reference = side.name
        if result.stopped_after:
            finding = Finding(
                "warn",
                f"It was blocked after {result.stopped_after:,} of "
                f"{counted(len(side.plan.cases), 'case')}, so the rest were not run.",
            )
            run.rules.append(case_rule(STOPPED_EARLY, "coverage", "none", finding, blocking=False))
        return run


def _takes_steps(suite: Suite) -> bool:
    spec = suite.entry_point
    return isinstance(spec, PromptCandidate) and str(spec.call) == "every"


def _entrant(side: _Side, recorded: list[Attempt]) -> Entrant:
    baseline = side.baseline
    side.context.scorer.learn(baseline.attempts)
    if baseline.may_hold_chunks:
        baseline.attempts = scored_as_text(baseline.attempts, side.plan.cases, side.sampler.score)
    return Entrant(side.plan, side.version, baseline.attempts + recorded)


@contextmanager
def _naming(side: _Side) -> Iterator[None]:
    try:
        yield
    except GoldtraceError as error:
        raise GoldtraceError(f"Cannot load {side.name}, so no case was run. {error}") from error
