"""Which recordings and settings are a tool's own, when others have the same name."""

import functools
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from goldtrace_replay.worker.messages import RecordedCall, ToolPlan, WorkerPlan
from goldtrace_replay.worker.sdk import MarkedFunction, interception
from goldtrace_schemas import mcp

_DEFAULT = ToolPlan()


def all_steps() -> list[MarkedFunction]:
    by_name = list(interception.namesakes.values())
    return [step for namesakes in by_name for step in list(namesakes.values())]


def qualified_name(path: str) -> str:
    return path.partition(":")[2]


def label_of(step: MarkedFunction) -> str:
    """Name a tool by its bare name if no other has that, and otherwise by its path."""
    return step.path if len(interception.namesakes.get(step.name, ())) > 1 else step.name


def names_of(step: MarkedFunction) -> list[str]:
    """List what a suite may call this tool, the most specific first."""
    qualified = qualified_name(step.path)
    return [step.path, *([qualified] if "." in qualified else []), step.name]


def settings_of(step: MarkedFunction, plan: WorkerPlan) -> ToolPlan:
    if not plan.tools:
        return _DEFAULT
    return next((plan.tools[name] for name in names_of(step) if name in plan.tools), _DEFAULT)


def own_calls(
    step: MarkedFunction, calls: list[RecordedCall], in_dataset: Collection[str] = ()
) -> list[RecordedCall]:
    """Pick this tool's calls out of those that were recorded under its name.

    A recording gives the function's path. One made by release 0.1 gives only a hash of its source,
    and one made by another library gives neither. A tool that has moved or been renamed keeps its
    calls, unless another has a better claim to them. `in_dataset` are the paths that the whole
    dataset has under this name.
    """
    if mcp.is_path(step.path):  # A call written by hand names no server.
        server = step.path.partition(":")[0]
        return [call for call in calls if (call.function or server).partition(":")[0] == server]
    calls = [call for call in calls if not mcp.is_path(call.function)]
    makers = {(call.function, call.source_hash) for call in calls}
    others = [
        each
        for each in list(interception.namesakes.get(step.name, {}).values())
        if each.path != step.path
    ]
    claims = {
        maker: claim
        for maker in makers
        if (claim := _claim(step, *maker)) and all(_claim(each, *maker) <= claim for each in others)
    }
    # A tool that was recorded beside the other one, or now runs beside a third, is no successor.
    recorded = [*in_dataset, *(path for path, _ in makers if path)]
    if others or any(_same_path(path, step.path) for path in recorded):
        claims = {maker: claim for maker, claim in claims.items() if claim != _SUCCESSOR}
    return [call for call in calls if (call.function, call.source_hash) in claims]


_NONE, _SUCCESSOR, _SAME_NAME, _SAME_SOURCE, _SAME_PATH = range(5)


def _claim(step: MarkedFunction, path: str | None, source_hash: str | None) -> int:
    if path and _same_path(path, step.path):
        return _SAME_PATH
    if source_hash and source_hash == step.source_hash:
        return _SAME_SOURCE
    if not path:
        return _SAME_NAME
    if _is_still_defined(path):
        return _NONE
    return _SAME_NAME if qualified_name(path) == qualified_name(step.path) else _SUCCESSOR


@functools.cache
def _is_still_defined(path: str) -> bool:
    """Look in the source, since the candidate may no longer import that module."""
    module, _, qualified = path.partition(":")
    stems = [Path(folder, *module.split(".")) for folder in sys.path]
    names = [re.escape(name) for name in qualified.split(".") if name.isidentifier()]
    for file in (file for stem in stems for file in (f"{stem}.py", stem / "__init__.py")):
        with suppress(OSError, ValueError):
            source = Path(file).read_text(errors="replace")
            return all(re.search(rf"\b(?:def|class)\s+{name}\b", source) for name in names)
    return False


def _same_path(one: str, other: str) -> bool:
    """A module may be imported as `src.tools` in one place and as `tools` in another."""
    return one == other or one.endswith(f".{other}") or other.endswith(f".{one}")
