"""A worker: loads one version of a workflow, then runs the cases that its parent sends."""

import faulthandler
import os
import sys
from contextlib import suppress
from pathlib import Path

from goldtrace_replay.sandbox.entering import enter
from goldtrace_replay.worker import cases, channel, children, loading, telemetry
from goldtrace_replay.worker.messages import CannotLoad, WorkerPlan
from goldtrace_replay.worker.runner import Runner
from goldtrace_replay.worker.sdk import capture_locally
from goldtrace_schemas.errors import GoldtraceError


def main() -> None:
    faulthandler.enable()
    channel.connect(int(sys.argv.pop()))
    plan: WorkerPlan = channel.receive()
    cases.one_at_a_time = plan.concurrency == 1
    scratch = Path(plan.scratch_dir, str(os.getpid()))
    scratch.mkdir()
    children.leave_plan(plan, scratch)
    try:
        enter(plan.sandbox, str(scratch))
        channel.keep_from_children()
        children.add_startup_to_path()
        capture_locally(telemetry.keep_span)
        candidate, ready = loading.load(plan)
    except GoldtraceError as error:
        channel.send(CannotLoad(str(error)))
        return
    runner = Runner(candidate, plan)
    channel.send(ready)
    runner.serve()


with suppress(EOFError):  # the command needed no worker after all
    main()
os._exit(0)  # without the app's exit handlers, which would flush to production
