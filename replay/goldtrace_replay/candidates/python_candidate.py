"""A Python callable, run in worker processes."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from goldtrace_replay.candidates.outcomes import recorded_calls
from goldtrace_replay.candidates.pacing import Pacers
from goldtrace_replay.candidates.sandboxing import policy_of
from goldtrace_replay.candidates.settings import ExecutionSettings
from goldtrace_replay.candidates.supervisor import Supervisor
from goldtrace_replay.worker.messages import CheckoutPlan, ToolPlan, WorkerPlan
from goldtrace_schemas.case import Case
from goldtrace_schemas.trace import Retrieval

_SAMPLE_SIZE = 20


@contextmanager
def open_python(
    target: str,
    settings: ExecutionSettings,
    base_dir: Path,
    cases: Sequence[Case],
    reference: str,
    record: bool = False,
    checkout: CheckoutPlan | None = None,
) -> Iterator[Supervisor]:
    calls = [call for case in cases for call in recorded_calls(case)]
    with tempfile.TemporaryDirectory(prefix="goldtrace-worker-") as scratch_dir:
        plan = WorkerPlan(
            target=target,
            base_dir=str(base_dir.resolve()),
            scratch_dir=scratch_dir,
            concurrency=settings.concurrency,
            timeout=settings.timeout,
            sandbox=policy_of(settings, base_dir),
            tools={name: ToolPlan(**dict(tool)) for name, tool in settings.tools.items()},
            record=record,
            recorded_kinds={
                call.name: "retriever" if isinstance(call, Retrieval) else "tool" for call in calls
            },
            recorded_writes={call.name for call in calls if call.writes},
            sample_inputs=[case.input for case in cases[:: len(cases) // _SAMPLE_SIZE + 1]],
            checkout=checkout,
        )
        with closing(Supervisor(plan, Pacers(settings.rate_limit), reference)) as supervisor:
            supervisor.open()
            yield supervisor
