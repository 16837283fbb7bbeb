"""Try one version's tools on the dataset's recordings, before any case runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from goldtrace_replay.baselines.kinds import Baseline
from goldtrace_replay.candidates.opening import open_executor
from goldtrace_replay.candidates.outcomes import recorded_calls
from goldtrace_replay.candidates.python_candidate import Ladder
from goldtrace_replay.candidates.settings import CandidateSpec, is_git
from goldtrace_replay.suite import Suite
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError


@dataclass
class TriedTools:
    local: list[str] = field(default_factory=list)  # gave every recorded result, offline
    # Ran offline, and steadily gave another result. A case's id and an example, by tool name.
    differing: dict[str, tuple[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def ladder(self, baseline: Baseline) -> Ladder:
        return Ladder(self.local, baseline.tools.learnt if baseline.tools else {})


def tools_for_replay(suite: Suite, baseline: Baseline, cases: Sequence[Case]) -> TriedTools:
    """Go by the baseline's tools. The candidate's own are tried only if there are none to try."""
    if baseline.tools and suite.sandbox != "off":
        return TriedTools(baseline.tools.local)
    if isinstance(suite.live_baseline, str):
        return replace(try_tools(suite, suite.live_baseline, cases), differing={})
    return try_tools(suite, suite.candidate, cases)


def try_tools(suite: Suite, version: CandidateSpec, cases: Sequence[Case]) -> TriedTools:
    is_python = isinstance(suite.entry_point if is_git(version) else version, str)
    if not is_python or not any(_has_open_read(suite, case) for case in cases):
        return TriedTools()
    if suite.sandbox == "off":  # a trial could then reach production through a driver written in C
        return TriedTools(notes=["With `sandbox: off`, a tool runs for real only if it is `live`."])
    try:
        with open_executor(
            version,
            suite,
            suite.base_dir,
            cases,
            candidate=suite.entry_point,
            ladder=Ladder(trial=True),
        ) as executor:
            steps = executor.description.steps
    except GoldtraceError as error:
        # If the workflow itself cannot be loaded, the next worker says so and stops the run.
        return TriedTools(notes=[f"The tools could not be tried, so none ran for real: {error}"])
    return TriedTools(
        sorted(label for step in steps.values() for label in step.reproduced),
        {name: step.differs for name, step in steps.items() if step.differs},
    )


def _has_open_read(suite: Suite, case: Case) -> bool:
    """Say whether a case has a recorded read whose policy the suite leaves to replay."""
    return any(
        not call.writes
        and call.arguments is not None
        and (call.name not in suite.tools or suite.tools[call.name].policy == "auto")
        for call in recorded_calls(case)
    )
