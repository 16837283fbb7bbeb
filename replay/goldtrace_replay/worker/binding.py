"""Intercept a tool that has no decorator of ours, by its import path.

The function's code is replaced in place, since by then `from x import y`, a table of tools or an
agent may hold a reference of its own.
"""

import functools
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

from goldtrace_replay.worker import imports
from goldtrace_replay.worker.messages import WorkerPlan
from goldtrace_replay.worker.sdk import IGNORED, steps
from goldtrace_replay.worker.targets import Target

_BOUND = "_goldtrace_bound"
# Where LangChain, pydantic-ai and their like keep the code of a tool or retriever object.
_FUNCTION_FIELDS = ("func", "coroutine", "function", "method", "fn")
_METHODS = ("_run", "_arun", "_get_relevant_documents", "_aget_relevant_documents")
# Parameters that the framework supplies, and no recording holds.
_INJECTED_NAMES = ("run_manager", "callbacks", "tool_context")
_INJECTED_TYPES = re.compile(
    r"RunContext|RunnableConfig|ToolRuntime|Injected|CallbackManager|ToolContext"
    r"|\bKernel(Arguments)?\b|\bworkflows?\.[\w.]*Context\b"
)


def intercept_on_import(plan: WorkerPlan) -> None:
    for name, tool in plan.tools.items():
        if tool.function:
            target = Target(tool.function, plan.base_dir)
            hook = functools.partial(_intercept_if_there, name, target, plan)
            imports.after_definition(target.matches, target.attribute.partition(".")[0], hook)
            imports.after_import(target.where, hook)  # for an installed module


def _intercept_if_there(name: str, target: Target, plan: WorkerPlan, module: ModuleType) -> None:
    with suppress(AttributeError):  # This is reported once the candidate has loaded.
        intercept(name, target.look_up(module), plan)


def intercept(name: str, tool: Any, plan: WorkerPlan) -> bool:
    """Mark each Python function in `tool`. Return False if it holds none."""
    functions = _functions_of(tool)
    for function in functions:
        if not _is_intercepted(function):
            _redirect(function, name, plan.recorded_kinds.get(name) == "retriever")
    return bool(functions)


def _functions_of(tool: Any) -> list[FunctionType]:
    tool = getattr(tool, "__func__", tool)
    if hasattr(tool, _BOUND):
        return [getattr(tool, _BOUND)]
    if hasattr(tool, "__wrapped__"):
        return _functions_of(tool.__wrapped__)
    if isinstance(tool, FunctionType):
        return [tool]
    with suppress(AttributeError, ValueError):  # LlamaIndex's `fn` may be a wrapper of its own.
        return _functions_of(tool.real_fn)
    held = [getattr(tool, name, None) for name in _FUNCTION_FIELDS]
    if not any(map(callable, held)):
        methods = [getattr(tool, name) for name in _METHODS if hasattr(tool, name)]
        # A base class's method only passes the call on, for every tool of that framework.
        held = [method for method in methods if not method.__qualname__.startswith("Base")]
    if not held and callable(tool) and inspect.isfunction(type(tool).__call__):
        held = [type(tool).__call__]
    return [function for each in filter(callable, held) for function in _functions_of(each)]


def _is_intercepted(function: FunctionType) -> bool:
    return hasattr(function, _BOUND) or any(
        inspect.unwrap(step.function) is function for step in steps.values()
    )


def _redirect(function: FunctionType, name: str, retriever: bool) -> None:
    import goldtrace

    original = _copy(function)
    signature = inspect.signature(original)
    injected = [
        parameter.name
        for parameter in signature.parameters.values()
        if parameter.name in _INJECTED_NAMES or _is_injected(parameter.annotation, original)
    ]
    setattr(original, IGNORED, injected)
    traced = (goldtrace.retriever if retriever else goldtrace.tool)(original, name=name)
    function.__code__ = _code_that_calls(traced, like=function)
    vars(function).update({_BOUND: function, "__wrapped__": original, "__signature__": signature})


def _is_injected(annotation: Any, function: FunctionType) -> bool:
    """An annotation may be text, and only LlamaIndex's `Context` is injected, not the app's own."""
    if isinstance(annotation, str):
        annotation = annotation, function.__globals__.get(annotation.partition("[")[0])
    return bool(_INJECTED_TYPES.search(str(annotation)))


def _copy(function: FunctionType) -> FunctionType:
    copy = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    functools.update_wrapper(copy, function)
    del vars(copy)["__wrapped__"]
    return copy


def _code_that_calls(traced: Callable[..., Any], like: FunctionType) -> CodeType:
    """Build code of the same kind, and with as many free variables, as Python requires."""
    call = "target(*args, **kwargs)"
    if inspect.isasyncgenfunction(like):
        keyword, body = "async def", f"async for item in {call}: yield item"
    elif inspect.iscoroutinefunction(like):
        keyword, body = "async def", f"return await {call}"
    elif inspect.isgeneratorfunction(like):
        keyword, body = "def", f"return (yield from {call})"
    else:
        keyword, body = "def", f"return {call}"
    free = "".join(f"free{index}, " for index in range(len(like.__code__.co_freevars)))
    source = (
        f"def enclosing({free}):\n"
        f"    {keyword} intercepted(*args, **kwargs):\n"
        f"        if False: ({free})\n"
        f"        target = 'TARGET'\n"
        f"        {body}\n"
    )
    code = compile(source, "<goldtrace replay>", "exec")
    for _ in ("enclosing", "intercepted"):
        code = next(constant for constant in code.co_consts if isinstance(constant, CodeType))
    return code.replace(
        co_consts=tuple(traced if constant == "TARGET" else constant for constant in code.co_consts)
    )
