"""Watch what the worker imports: to patch libraries as they load, and to see project code."""

import ast
import importlib
import os
import sysconfig
import threading
import time
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import wrapt  # type: ignore[import-untyped]

from goldtrace_replay.worker import cases

Hook = Callable[[ModuleType], None]

_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_OUR_PACKAGES = {"goldtrace", "goldtrace_schemas", "goldtrace_evaluators", "goldtrace_replay"}

project_files: dict[str, str] = {}  # path: module name

_definition_hooks: list[tuple[Callable[[str, str], bool], str, Hook]] = []


def is_installed(path: str) -> bool:
    return (
        path.startswith(_STANDARD_LIBRARY) or "/site-packages/" in path or "/dist-packages/" in path
    )


def is_ours(module_name: str) -> bool:
    return module_name.partition(".")[0] in _OUR_PACKAGES


def after_import(name: str, hook: Hook) -> None:
    """Run the hook once this module is imported, or at once if it has been."""
    wrapt.register_post_import_hook(hook, name)


def after_definition(matches: Callable[[str, str], bool], name: str, hook: Hook) -> None:
    """Run the hook in each project module that `matches`, which takes its name and path.

    It runs right after the top-level `def` or `class` of this name, before the module can call it,
    and again at the module's end.
    """
    _definition_hooks.append((matches, name, hook))


def watch() -> None:
    """Note each of the project's files as it loads, and compile its hooks into it."""
    get_code = SourceFileLoader.get_code

    def get_current_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        path = loader.path
        if is_installed(path) or is_ours(name):
            return get_code(loader, name)
        project_files[path] = name
        if hooks := {i: each[1] for i, each in enumerate(_definition_hooks) if each[0](name, path)}:
            return _compile_with_hooks(path, hooks)
        if _cached_since_last_edit(path):
            return get_code(loader, name)
        return compile(loader.get_data(path), path, "exec", dont_inherit=True)

    SourceFileLoader.get_code = get_current_code  # type: ignore[method-assign,assignment]


def run_definition_hook(number: int, names: dict[str, Any]) -> None:
    """A module loaded from its path need not be in `sys.modules`, so it gives its names."""
    module = ModuleType(names["__name__"])
    vars(module).update(names)
    _definition_hooks[number][2](module)


def _cached_since_last_edit(path: str) -> bool:
    """Python's own check misses an edit that keeps the size and falls in the same second."""
    try:
        return Path(cache_from_source(path)).stat().st_mtime_ns > Path(path).stat().st_ctime_ns
    except OSError:
        return False


def _compile_with_hooks(path: str, hooks: dict[int, str]) -> CodeType:
    def call_of(number: int) -> ast.stmt:
        this = f"__import__('sys').modules[{__name__!r}]"
        return ast.parse(f"{this}.run_definition_hook({number}, globals())").body[0]

    tree = ast.parse(Path(path).read_bytes(), path)
    statements, tree.body = tree.body, []
    for statement in statements:
        defined = getattr(statement, "name", None)
        tree.body += [statement, *(call_of(each) for each in hooks if hooks[each] == defined)]
    tree.body += map(call_of, hooks)
    return compile(tree, path, "exec", dont_inherit=True)


def leave_out_of_latency() -> None:
    """An import on first use is warm-up, as is waiting for another thread's.

    Python has no public hook for this. On a version that lacks these two, imports count as latency.
    """
    machinery = importlib._bootstrap
    for name in ("_find_and_load", "_lock_unlock_module"):
        if hasattr(machinery, name):
            setattr(machinery, name, _as_warm_up(getattr(machinery, name)))


def _as_warm_up(step: Callable[..., Any]) -> Callable[..., Any]:
    def warm_up(*args: Any) -> Any:
        run, thread = cases.current.get(), threading.get_ident()
        if run is None or thread in run.importing_since:
            return step(*args)
        run.importing_since[thread] = time.monotonic()
        run.pause()
        try:
            return step(*args)
        finally:
            run.resume()
            del run.importing_since[thread]

    return warm_up
