"""A Python callable, run in worker processes."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from goldtrace_replay.candidates.capture_gaps import why_not_replayable
from goldtrace_replay.candidates.outcomes import calls_by_name, recorded_calls, start_of
from goldtrace_replay.candidates.pacing import Pacers
from goldtrace_replay.candidates.recorded_tools import harmless_requests, servers_of
from goldtrace_replay.candidates.sandboxing import policy_of
from goldtrace_replay.candidates.settings import ExecutionSettings
from goldtrace_replay.candidates.supervisor import Supervisor
from goldtrace_replay.worker.messages import (
    CaseReads,
    CheckoutPlan,
    LadderPlan,
    ToolPlan,
    WorkerPlan,
)
from goldtrace_schemas.case import Case
from goldtrace_schemas.mcp import is_path
from goldtrace_schemas.trace import Recording, Retrieval

_SAMPLE_SIZE = 20


@dataclass(frozen=True)
class Ladder:
    """What may answer a read, besides the recording of its own case."""

    local: Sequence[str] = ()  # the tools that run for real, with no connection
    learnt: Mapping[str, Recording] = field(default_factory=dict)  # further calls, by case id
    shares: bool = True  # whether one case's recording may answer another's call
    trial: bool = False  # the worker only tries the tools, and is given no case


@contextmanager
def open_python(
    target: str,
    settings: ExecutionSettings,
    base_dir: Path,
    cases: Sequence[Case],
    reference: str,
    record: bool = False,
    checkout: CheckoutPlan | None = None,
    ladder: Ladder | None = None,
) -> Iterator[Supervisor]:
    calls = [call for case in cases for call in recorded_calls(case)]
    readers = settings.readers()
    writes = {
        call.name
        for call in calls
        if call.writes and not (is_path(call.function) and call.name in readers)
    }
    recordings = [case.recorded for case in cases if case.recorded]
    runnable = [case for case in cases if why_not_replayable(case) is None]
    # A shadow opens its candidate before it has any case.
    has_times = not cases or any(case.recorded and case.recorded.started_at for case in cases)
    with tempfile.TemporaryDirectory(prefix="goldtrace-worker-") as scratch_dir:
        plan = WorkerPlan(
            target=target,
            base_dir=str(base_dir.resolve()),
            scratch_dir=scratch_dir,
            concurrency=settings.concurrency,
            timeout=settings.timeout,
            sandbox=policy_of(settings, base_dir),
            tools=_tool_plans(settings, {call.name for call in calls}),
            record=record,
            recorded_kinds={
                call.name: "retriever" if isinstance(call, Retrieval) else "tool" for call in calls
            },
            recorded_writes=writes,
            mcp_servers=servers_of(recordings),
            mcp_tools={call.name for call in calls if is_path(call.function)},
            harmless=harmless_requests(recordings),
            sample_inputs=[case.input for case in runnable[:: len(runnable) // _SAMPLE_SIZE + 1]],
            checkout=checkout,
            ladder=_ladder_plan(ladder or Ladder(), cases, writes),
            recorded_clock=settings.clock == "recorded" and has_times,
        )
        with closing(Supervisor(plan, Pacers(settings.rate_limit), reference)) as supervisor:
            supervisor.open()
            yield supervisor


def _tool_plans(settings: ExecutionSettings, recorded: set[str]) -> dict[str, ToolPlan]:
    rules = settings.argument_rules()
    plans = {name: ToolPlan() for name in rules if name in recorded}
    for name, tool in settings.tools.items():
        plans[name] = ToolPlan(**tool.model_dump(exclude={"accept"}))
    for name, plan in plans.items():
        bare = name.replace(":", ".").rpartition(".")[2]
        plan.argument_rules = rules.get(name) or rules.get(bare, {})
    return plans


def _ladder_plan(ladder: Ladder, cases: Sequence[Case], writes: set[str]) -> LadderPlan:
    learnt = {case_id: calls_by_name(recording) for case_id, recording in ladder.learnt.items()}
    reads: dict[str, list[CaseReads]] = {}
    for case in cases:
        recordings = [case.recorded, *(turn.recorded for turn in case.earlier_turns)]
        wrote = any(call.writes for each in recordings if each for call in each.tool_calls)
        for recording in filter(None, [case.recorded, ladder.learnt.get(case.id)]):
            for name, calls in calls_by_name(recording).items():
                if name not in writes:
                    reads.setdefault(name, []).append(
                        CaseReads(case.id, calls, start_of(recording), wrote)
                    )
    return LadderPlan(set(ladder.local), learnt, reads, ladder.shares, ladder.trial)
