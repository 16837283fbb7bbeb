"""Import the candidate behind replay's protections, and check that it can run."""

import difflib
import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from goldtrace_replay.sandbox import client
from goldtrace_replay.worker import (
    binding,
    cases,
    channel,
    clock,
    failures,
    imports,
    refusals,
    unmarked,
)
from goldtrace_replay.worker.coverage import ToolCoverage
from goldtrace_replay.worker.messages import CannotLoad, Ready, WorkerPlan
from goldtrace_replay.worker.project import Project
from goldtrace_replay.worker.protection import protect
from goldtrace_replay.worker.sdk import VERSION, Parameters
from goldtrace_replay.worker.targets import Target, import_root
from goldtrace_schemas.errors import GoldtraceError


@dataclass
class LoadedWorkflow:
    function: Callable[..., Any]
    parameters: Parameters
    project: Project
    coverage: ToolCoverage


class _MissingError(GoldtraceError):
    pass


def load(plan: WorkerPlan) -> tuple[LoadedWorkflow, Ready]:
    target = Target(plan.target, plan.base_dir)
    sys.path.insert(0, plan.base_dir)
    if target.file:  # as for a script: its neighbours come before their namesakes
        sys.path.insert(0, str(import_root(target.file)))
    protect(plan)
    project = Project(plan)

    while_running, cases.refuse_without_case = cases.refuse_without_case, _stop_loading
    try:
        function, file = _import(target, plan)
        _bind_tools(plan)
    finally:  # A refusal says more than the driver's exception does.
        refusals.collect()
    client.settle()
    cases.refuse_without_case = while_running
    imports.leave_out_of_latency()

    if not callable(function):
        raise GoldtraceError(f"{plan.target} is a {type(function).__name__}, not a function.")
    _check_from_checkout(file, plan)
    parameters, coverage = Parameters(function), ToolCoverage(plan, project)
    unmarked.coverage = coverage
    notes = coverage.check_suite()
    coverage.check_intercepted(plan.recorded_kinds)
    _check_inputs(parameters, plan)
    if plan.recorded_clock or plan.ladder.trial:
        clock.follow_cases()
    if plan.ladder.trial:
        coverage.try_tools()
    ready = Ready(
        getattr(function, VERSION, None),
        project.code_fingerprint(file, target.attribute),
        project.prompt_files() | project.newly_opened_files(),
        coverage.describe_new_steps(),
        notes,
    )
    return LoadedWorkflow(function, parameters, project, coverage), ready


def _stop_loading(reason: str) -> NoReturn:
    """At once, or an app that catches the exception would be tested in a state it never has."""
    channel.send(
        CannotLoad(
            f"While the workflow was being imported: {reason} "
            "Code can also skip itself in replay, where GOLDTRACE_REPLAY is 1."
        )
    )
    os._exit(0)


def _import(target: Target, plan: WorkerPlan) -> tuple[Any, str | None]:
    version = f" from {plan.checkout.ref}" if plan.checkout else ""
    try:
        module = target.import_module()
    except BaseException as error:
        problem = f"Cannot import {target.where}{version}: {failures.describe(error)}."
        absent = getattr(error, "name", None) if isinstance(error, ModuleNotFoundError) else None
        if isinstance(error, FileNotFoundError) or f"{target.where}.".startswith(f"{absent}."):
            raise _MissingError(
                f"{problem} Paths and imports start at the suite's folder."
            ) from None
        raise GoldtraceError(problem) from None
    try:
        return target.look_up(module), getattr(module, "__file__", None)
    except AttributeError:
        functions = [name for name, value in vars(module).items() if inspect.isfunction(value)]
        close = difflib.get_close_matches(target.attribute, functions, cutoff=0.3)
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise _MissingError(f"{target.where}{version} has no `{target.attribute}`.{hint}") from None


def _bind_tools(plan: WorkerPlan) -> None:
    """Most were bound as they were defined. This finds a path that leads nowhere."""
    for name, tool in plan.tools.items():
        if not tool.function:
            continue
        try:
            found, _ = _import(Target(tool.function, plan.base_dir), plan)
        except GoldtraceError as error:
            if plan.checkout and isinstance(error, _MissingError):
                continue  # newer than that commit
            raise GoldtraceError(f"tools.{name}.function: {error}") from None
        if not binding.intercept(name, found, plan):
            raise GoldtraceError(
                f"tools.{name}.function: {tool.function} is a {type(found).__name__}. "
                "Name a Python function, a method, or a tool object that holds one."
            )


def _check_from_checkout(file: str | None, plan: WorkerPlan) -> None:
    if not plan.checkout:
        return
    if not (file and Path(file).resolve().is_relative_to(plan.checkout.root)):
        raise GoldtraceError(
            f"{plan.target} came from {file}, not from the checkout of {plan.checkout.ref}, so "
            "both sides would run the same code. Commit it, or install the project with `-e`."
        )
    for path in (Path(each).resolve() for each in imports.project_files):
        in_checkout = path.is_relative_to(plan.checkout.root)
        if path.is_relative_to(plan.checkout.working_tree) and not in_checkout:
            raise GoldtraceError(
                f"{plan.checkout.ref} loaded {path} from the working tree. "
                "Import it by name, or by a path relative to the file that loads it."
            )


def _check_inputs(parameters: Parameters, plan: WorkerPlan) -> None:
    """One unfit input fails its case. When all are, the suite names the wrong function."""
    problem = None
    for value in plan.sample_inputs:
        try:
            parameters.from_input(value)
        except GoldtraceError as error:
            problem = problem or error
        else:
            return
    if problem:
        raise GoldtraceError(f"The dataset's inputs do not fit {plan.target}: {problem}")
