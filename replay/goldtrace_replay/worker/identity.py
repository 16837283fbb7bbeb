"""Which recordings and settings are a tool's own, when others have the same name."""

from goldtrace import _interception
from goldtrace._interception import MarkedFunction
from goldtrace_replay.worker.messages import RecordedCall, ToolPlan, WorkerPlan

_DEFAULT = ToolPlan()


def all_steps() -> list[MarkedFunction]:
    by_name = list(_interception.namesakes.values())
    return [step for namesakes in by_name for step in list(namesakes.values())]


def qualified_name(path: str) -> str:
    return path.partition(":")[2]


def label_of(step: MarkedFunction) -> str:
    """Name a tool by its bare name if no other has that, and otherwise by its path."""
    return step.path if len(_interception.namesakes.get(step.name, ())) > 1 else step.name


def names_of(step: MarkedFunction) -> list[str]:
    """List what a suite may call this tool, the most specific first."""
    qualified = qualified_name(step.path)
    return [step.path, *([qualified] if "." in qualified else []), step.name]


def settings_of(step: MarkedFunction, plan: WorkerPlan) -> ToolPlan:
    if not plan.tools:
        return _DEFAULT
    return next((plan.tools[name] for name in names_of(step) if name in plan.tools), _DEFAULT)


def own_calls(step: MarkedFunction, calls: list[RecordedCall]) -> list[RecordedCall]:
    """Pick this tool's calls out of those that were recorded under its name.

    A recording gives the function's path. One made by release 0.1 gives only a hash of its source,
    and one made by another library gives neither. A tool that has moved or been edited keeps its
    calls, unless another tool has a better claim to them.
    """
    makers = {(call.function, call.source_hash) for call in calls}
    others = [
        each
        for each in list(_interception.namesakes.get(step.name, {}).values())
        if each.path != step.path
    ]
    claims = {
        maker: claim
        for maker in makers
        if (claim := _claim(step, *maker)) and all(_claim(each, *maker) <= claim for each in others)
    }
    # Beside calls that are surely its own, one that is told by a weaker sign is another tool's.
    if _SAME_PATH in claims.values():
        claims = {maker: c for maker, c in claims.items() if c == _SAME_PATH or not maker[0]}
    return [call for call in calls if (call.function, call.source_hash) in claims]


_NONE, _SAME_NAME, _SAME_SOURCE, _SAME_PATH = range(4)


def _claim(step: MarkedFunction, path: str | None, source_hash: str | None) -> int:
    if path and _same_path(path, step.path):
        return _SAME_PATH
    if source_hash and source_hash == step.source_hash:
        return _SAME_SOURCE
    # `name=` on the decorator is how a renamed function says that it is still the same tool.
    named_by_hand = not step.path.endswith((f":{step.name}", f".{step.name}"))
    return _SAME_NAME if not path or named_by_hand else _NONE


def _same_path(one: str, other: str) -> bool:
    """A module may be imported as `src.tools` in one place and as `tools` in another."""
    return one == other or one.endswith(f".{other}") or other.endswith(f".{one}")
