"""The hooks that answer tools and watch the app, put in place before it loads."""

import os
from pathlib import Path
from types import ModuleType

from goldtrace_replay.worker import (
    binding,
    checkout_imports,
    children,
    encoding,
    http_clients,
    imports,
    mcp_sessions,
    model_calls,
    network,
    telemetry,
    threads,
)
from goldtrace_replay.worker.messages import WorkerPlan
from goldtrace_replay.worker.sdk import interception


def protect(plan: WorkerPlan) -> None:
    def answer_tools(_: ModuleType) -> None:
        from goldtrace_replay.worker.answers import Answerer

        interception.interceptor = Answerer(plan)

    imports.watch()
    imports.after_import("goldtrace", answer_tools)
    binding.intercept_on_import(plan)
    network.guard()
    http_clients.guard()
    model_calls.manage(plan.sandbox.allow_hosts)
    mcp_sessions.answer_sessions(plan)
    children.follow()
    telemetry.silence_exporters()
    threads.follow()
    if plan.checkout:
        checkout_imports.confine(plan.checkout, plan.base_dir)


def protect_child() -> None:
    children.report_to_worker()
    protect(encoding.decode(Path(os.environ[children.PLAN_VARIABLE]).read_bytes()))
