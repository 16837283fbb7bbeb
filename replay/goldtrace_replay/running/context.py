"""What `replay` and `baseline freeze` both set up before anything runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from goldtrace_curation.source import Dataset, load_dataset
from goldtrace_replay.candidates.executor import Executor
from goldtrace_replay.candidates.opening import open_executor
from goldtrace_replay.candidates.python_candidate import Ladder
from goldtrace_replay.candidates.settings import CandidateSpec
from goldtrace_replay.progress import Progress
from goldtrace_replay.running.budget import Budget
from goldtrace_replay.running.conversations import link_turns
from goldtrace_replay.running.journal import JOURNAL_FORMAT, Journal
from goldtrace_replay.running.sampler import LiveSampler
from goldtrace_replay.running.scoring import scorer_of
from goldtrace_replay.running.steps import in_steps
from goldtrace_replay.runs.run_store import new_run_id
from goldtrace_replay.suite import Suite
from goldtrace_schemas.attempt import Arm
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.wording import counted

_SHAPES_OUTCOMES = {
    "candidate",
    "baseline",
    "tools",
    "allow_hosts",
    "allow_paths",
    "env",
    "sandbox",
    "timeout",
    "clock",
    "conversation_argument",
}


@dataclass(frozen=True)
class Workload:
    """The main pass, without reruns."""

    cases: int
    repeats: int
    versions: int
    workflow_calls: int
    judge_calls: int  # at most: the cache may answer some

    def __str__(self) -> str:
        factors = counted(self.cases, "case")
        factors += f" × {self.repeats} repeats" if self.repeats > 1 else ""
        factors += " × 2 versions" if self.versions > 1 else ""
        judged = f" and up to {self.judge_calls:,} of the judge" if self.judge_calls else ""
        return f"{counted(self.workflow_calls, 'call')} of the workflow ({factors}){judged}"


def _dataset_of(suite: Suite) -> Dataset:
    dataset = load_dataset(suite.dataset, suite.base_dir, suite.columns or None)
    if not dataset.cases:
        raise GoldtraceError(
            f"The dataset {dataset.label} has no cases, so there is nothing to check. "
            "Add some, or promote reviewed traces with `goldtrace dataset promote`."
        )
    return replace(dataset, cases=link_turns(dataset.cases, suite.conversation_argument))


class RunContext:
    def __init__(
        self,
        suite: Suite,
        progress: Progress | None,
        *,
        resume: bool,
        dataset: Dataset | None = None,
    ) -> None:
        """Runs that must see the same cases pass on the first one's `dataset`."""
        self.progress = progress or Progress()
        self.resume = resume
        self.started_at = datetime.now(UTC)
        self.run_id = new_run_id(self.started_at)
        self.suite, self.dataset = in_steps(suite, dataset or _dataset_of(suite))
        self.scorer = scorer_of(suite, cases=self.dataset.cases)
        self.budget = Budget(suite.max_cost)
        self.ladder = Ladder()  # for every executor that is opened from now on
        self._journals: list[Journal] = []

    @contextmanager
    def executors(
        self, versions: Mapping[Arm, CandidateSpec], cases: Sequence[Case], *, record: bool = False
    ) -> Iterator[dict[Arm, Executor]]:
        suite = self.suite
        with ExitStack() as stack:
            yield {
                arm: stack.enter_context(
                    open_executor(
                        spec,
                        suite,
                        suite.base_dir,
                        cases,
                        candidate=suite.entry_point,
                        record=record,
                        ladder=self.ladder,
                    )
                )
                for arm, spec in versions.items()
            }

    @contextmanager
    def sampler(
        self, versions: Mapping[Arm, CandidateSpec], cases: Sequence[Case], *, record: bool = False
    ) -> Iterator[LiveSampler]:
        suite = self.suite
        with self.executors(versions, cases, record=record) as executors, ExitStack() as stack:
            self.study(executors.values())
            tool_results = (case.recorded for case in cases)  # some come from a frozen baseline
            depends_on = [
                JOURNAL_FORMAT,
                record,
                suite.model_dump(mode="json", include=_SHAPES_OUTCOMES),
                {arm: executor.as_opened.model_dump() for arm, executor in executors.items()},
                self.dataset.hash,
                {case_id: more.model_dump() for case_id, more in self.ladder.learnt.items()},
                [given.model_dump() for given in tool_results if given and not given.has_outcome],
                {name: info.version for name, info in self.scorer.info.items()},
            ]
            journal = Journal(fingerprint(depends_on), self.run_id, resume=self.resume)
            self._journals.append(stack.enter_context(closing(journal)))
            if any(
                executors[arm].as_opened.after(updates).has_edited_files()
                for arm, updates in journal.updates.items()
            ):
                journal.forget()
            if journal.finished:
                self.progress.say(f"Resuming with {counted(len(journal.finished), 'run')} kept.")
            elif self.resume:
                self.progress.say(
                    "Nothing to resume for this candidate, dataset and evaluators: starting afresh."
                )
            yield LiveSampler(
                executors, self.scorer, journal, self.budget, suite.concurrency, self.progress
            )

    def study(self, executors: Iterable[Executor]) -> None:
        """Show the evaluators the dataset, and which of these versions' tools write."""
        steps = (step for each in executors for step in each.as_opened.steps.items())
        self.scorer.study(self.dataset.cases, [name for name, step in steps if step.writes])

    def remove_journals(self) -> None:
        """For when the result is complete and stored."""
        for journal in self._journals:
            journal.remove()

    def announce(self, workload: Workload, more: str = "") -> None:
        self.progress.say(f"Making {workload}{more}.")
        if workload.repeats > 1 and self.suite.repeats is None:
            self.progress.say("Repeats tell noise from change; --repeats N makes fewer.")

    def workload(self, repeats: int, versions: int, recorded: Sequence[Case] = ()) -> Workload:
        cases = self.dataset.cases
        judge_calls = repeats * versions * sum(map(self.scorer.judge_calls, cases))
        judge_calls += sum(map(self.scorer.judge_calls, recorded))
        return Workload(len(cases), repeats, versions, len(cases) * repeats * versions, judge_calls)
