"""Try each tool that reads on its recorded arguments, to learn whether it can run for real.

This happens in a worker of its own, which runs no case. So whatever a tool changes in memory is
gone before the first attempt, as is whatever it writes to the sandbox's copies.
"""

import asyncio
import contextvars
import gc
import inspect
import json
import sys
import threading
import time
from ast import literal_eval
from collections.abc import AsyncIterable, Iterator
from contextlib import suppress
from typing import Any

from goldtrace_replay.worker import answers, clock, identity, trial
from goldtrace_replay.worker.dataset_reads import own_reads
from goldtrace_replay.worker.matching import Arguments, shape_of, whole_numbers_as_integers
from goldtrace_replay.worker.messages import CaseReads, RecordedCall, Trial, WorkerPlan
from goldtrace_replay.worker.project import Project
from goldtrace_replay.worker.sdk import (
    Answer,
    MarkedFunction,
    interception,
    restore,
    to_json_value,
    with_types,
)
from goldtrace_replay.worker.stand_ins import has_stand_in
from goldtrace_replay.worker.targets import Target
from goldtrace_schemas.canonical import canonical_json
from goldtrace_schemas.mcp import is_path

# A tool that has agreed with its recordings for this long is not tried on the rest.
_SECONDS_A_TOOL = 10
_MOST_INSTANCES = 8
# A second try is made at another year, day, hour and second, to expose a tool that tells the time.
_LATER_SECONDS = 400 * 86_400 + 3_661
_SHOWN_CHARACTERS = 120
# LangChain passes these for tracing alone, so most tools run without them.
_FRAMEWORK_HANDLES = ("run_manager", "callbacks")

_Result = tuple[Any, Exception | None]  # as JSON, or what was raised


class _CannotRunError(Exception):
    """The tool wrote, tried to connect, or needs something that no recording holds."""


class _NestedCalls:
    """Lets the tool on trial call other tools, except those that write."""

    def __init__(self, plan: WorkerPlan) -> None:
        self._plan = plan

    def answer(self, step: MarkedFunction, arguments: Arguments) -> Answer | None:
        tool, effects = identity.settings_of(step, self._plan), trial.current.get()
        if tool.policy == "stub":
            return Answer("stub", tool.stub)
        if effects and tool.policy != "recorded" and not answers.writes(step, self._plan):
            return None
        if effects:
            effects.wrote = effects.wrote or step.name
        raise answers.NotReplayedError(f"`{step.name}` is not run while a tool is being tried.")


def try_tools(plan: WorkerPlan, project: Project) -> dict[str, Trial]:
    """Report on each tool that could be run, by `identity.label_of`."""
    for name in plan.ladder.reads.keys() - interception.steps.keys():
        if definition := project.definitions.get(name):  # in a module that is imported late
            with suppress(Exception):
                Target(definition.path, plan.base_dir).import_module()
    interception.interceptor = _NestedCalls(plan)
    trials: dict[str, Trial] = {}

    def run(step: MarkedFunction) -> None:
        with suppress(BaseException):
            trials[identity.label_of(step)] = _try(step, plan.ladder.reads[step.name], plan)

    for step in identity.all_steps():
        is_open = identity.settings_of(step, plan).policy == "auto" and not is_path(step.path)
        if step.name in plan.ladder.reads and is_open and not answers.writes(step, plan):
            thread = threading.Thread(
                target=contextvars.copy_context().run, args=(run, step), daemon=True
            )
            thread.start()
            thread.join(_SECONDS_A_TOOL + min(plan.timeout, 60))
    return trials.copy()


def _try(step: MarkedFunction, by_case: list[CaseReads], plan: WorkerPlan) -> Trial:
    shape, receivers = shape_of(step.function), _receivers(step)
    deadline, stale = time.monotonic() + _SECONDS_A_TOOL, False
    tried: set[str] = set()
    agreed = []
    for position, call in own_reads(step, by_case):
        case = by_case[position]
        text = canonical_json([call.arguments, call.result, call.error])
        if not call.whole or text in tried or has_stand_in(text):
            continue
        if tried and time.monotonic() > deadline:
            break
        tried.add(text)
        arguments = shape.recorded_arguments(call)
        at = case.started_at if plan.recorded_clock else None
        results = [_call(step, each, arguments, call, at) for each in receivers]
        if any(_agrees(result, call) for result in results):
            agreed.append((arguments, call, at))
            continue
        stale = True
        # A replayed write changes nothing, so a read beside one may rightly give the older state.
        if case.wrote:
            continue
        value, error = results[0]
        later = (at or time.time()) + _LATER_SECONDS
        if error or _call(step, receivers[0], arguments, call, later) != (value, None):
            raise _CannotRunError
        recorded = call.result if call.error is None else f"the error {call.error}"
        example = f"{_shown(value)} for {_shown(arguments)}, not {_shown(recorded)}"
        return Trial(False, (case.case_id, example))
    # A tool that counts its calls agrees once, but would not in every attempt.
    again = (_agrees(_call(step, r, *each), each[1]) for each in agreed[:1] for r in receivers)
    return Trial(not stale and any(again), None)


def _receivers(step: MarkedFunction) -> list[tuple[Any, ...]]:
    """Find what a method can be called on: the instances that the app has made, or a new one."""
    first = next(iter(shape_of(step.function).parameters.signature.parameters), None)
    if first not in ("self", "cls"):
        return [()]
    function = inspect.unwrap(step.function)
    owner: Any = sys.modules[function.__module__]
    for name in function.__qualname__.split(".")[:-1]:
        owner = getattr(owner, name)
    if first == "cls":
        return [(owner,)]
    made = [each for each in gc.get_objects() if owner in type(each).__mro__]
    if not made:
        with trial.offline() as effects:
            made = [owner()]
        if effects.connected:
            raise _CannotRunError
    return [(each,) for each in made[:_MOST_INSTANCES]]


def _call(
    step: MarkedFunction,
    receiver: tuple[Any, ...],
    arguments: Arguments,
    call: RecordedCall,
    at: float | None,
) -> _Result:
    shape = shape_of(step.function)
    signature = shape.parameters.signature
    typed = with_types(arguments, (call.types or {}).get("input"))
    given = {
        name: restore(value, shape.annotation(name) if name in shape.names else Any)
        for name, value in typed.items()
    }
    bound = signature.bind_partial(*receiver)
    bound.arguments |= {name: given.pop(name) for name in shape.names if name in given}
    for name in step.ignored & signature.parameters.keys():
        parameter = signature.parameters[name]
        if name in _FRAMEWORK_HANDLES and parameter.default is parameter.empty:
            bound.arguments[name] = None
    args, kwargs = bound.args, bound.kwargs | given
    signature.bind(*args, **kwargs)  # raises for an ignored parameter that has no default
    result: _Result
    with trial.offline() as effects, clock.set_to(at):
        try:
            result = to_json_value(_completed(step.function(*args, **kwargs))), None
        except Exception as error:
            result = None, error
    if effects.wrote or effects.connected:
        raise _CannotRunError
    return result


def _completed(result: Any) -> Any:
    async def finish() -> Any:
        if isinstance(result, AsyncIterable):
            return [item async for item in result]
        return await result

    if inspect.isawaitable(result) or isinstance(result, AsyncIterable):
        return _completed(asyncio.run(finish()))
    return list(result) if isinstance(result, Iterator) else result


def _agrees(result: _Result, call: RecordedCall) -> bool:
    value, error = result
    if error or call.error is not None:
        return error is not None and call.error is not None and call.error.endswith(str(error))
    if _same(value, call.result):
        return True
    # Other libraries record the text that the model was given, or a retriever's documents.
    return not call.source_hash and _same(_as_told(value), _as_told(call.result))


def _same(one: Any, other: Any) -> bool:
    return canonical_json(whole_numbers_as_integers(one)) == canonical_json(
        whole_numbers_as_integers(other)
    )


def _as_told(value: Any) -> Any:
    if isinstance(value, str):
        for parse in (json.loads, literal_eval):
            with suppress(Exception):
                return to_json_value(parse(value))
    if isinstance(value, list):
        return [
            each.get("page_content", each.get("content", each)) if isinstance(each, dict) else each
            for each in value
        ]
    return value


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
