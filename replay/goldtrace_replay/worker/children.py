"""Tell the processes that the candidate starts which case they work for, and the worker's plan.

The sandbox holds a child in any case. With the plan, a Python child also keeps its tools from
running, and may call models.
"""

import functools
import inspect
import os
import subprocess
from pathlib import Path
from typing import Any

from goldtrace_replay.sandbox import client
from goldtrace_replay.worker import cases, encoding, trial
from goldtrace_replay.worker.messages import WorkerPlan

PLAN_VARIABLE = "GOLDTRACE_REPLAY_PLAN"
_STARTUP_DIR = str(Path(__file__).with_name("startup"))


def leave_plan(plan: WorkerPlan, folder: Path) -> None:
    """Write the plan for `startup/sitecustomize.py`, before the worker enters the sandbox.

    A write inside would have the worker ask after every case whether files had changed.
    """
    (folder / "plan").write_bytes(encoding.encode(plan))
    os.environ[PLAN_VARIABLE] = str(folder / "plan")


def add_startup_to_path() -> None:
    os.environ["PYTHONPATH"] = _with_startup(os.environ)


def report_to_worker() -> None:
    case = os.environ.get(client.CASE_VARIABLE)
    cases.refuse_without_case = functools.partial(client.refuse, case)


def _with_startup(environment: Any) -> str:
    folders = environment.get("PYTHONPATH", "").split(os.pathsep)
    return os.pathsep.join(dict.fromkeys(filter(None, [_STARTUP_DIR, *folders])))


def follow() -> None:
    os.register_at_fork(after_in_child=report_to_worker)
    ours = {name: text for name, text in os.environ.items() if name.startswith("GOLDTRACE_REPLAY")}
    start = subprocess.Popen.__init__
    signature = inspect.signature(start)

    @functools.wraps(start)
    def start_in_replay(*args: Any, **kwargs: Any) -> None:
        call = signature.bind(*args, **kwargs)
        given = call.arguments.get("env")
        environment = {**(os.environ if given is None else given), **ours}
        environment |= {"PYTHONPATH": _with_startup(environment), "OTEL_SDK_DISABLED": "true"}
        if run := cases.find():
            environment[client.CASE_VARIABLE] = str(run.request.number)
            run.reached_out = True
        if effects := trial.current.get():
            environment[client.TRIAL_VARIABLE] = effects.name
        call.arguments["env"] = environment
        start(*call.args, **call.kwargs)

    subprocess.Popen.__init__ = start_in_replay  # type: ignore[method-assign]
