"""Watch what the worker imports: to patch libraries as they load, and to see project code."""

import ast
import functools
import importlib
import os
import sys
import sysconfig
import threading
import time
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from goldtrace_replay.worker import cases

Hook = Callable[[ModuleType], None]

_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_OUR_PACKAGES = {"goldtrace", "goldtrace_schemas", "goldtrace_evaluators", "goldtrace_replay"}
_AFTER_DEFINITION = "__goldtrace_after_definition__"

project_files: dict[str, str] = {}  # path: module name

_hooks: list[tuple[Callable[[str, str], bool], Hook]] = []
_named_hooks: dict[str, list[Hook]] = {}
_definition_hooks: list[tuple[Callable[[str, str], bool], str, Hook]] = []


def is_installed(path: str) -> bool:
    return (
        path.startswith(_STANDARD_LIBRARY) or "/site-packages/" in path or "/dist-packages/" in path
    )


def is_ours(module_name: str) -> bool:
    return module_name.partition(".")[0] in _OUR_PACKAGES


def after_import(name: str, hook: Hook) -> None:
    if name in sys.modules:
        hook(sys.modules[name])
    else:
        _named_hooks.setdefault(name, []).append(hook)


def after_each_import(matches: Callable[[str, str], bool], hook: Hook) -> None:
    """`matches` takes a module's name and path."""
    _hooks.append((matches, hook))


def after_definition(matches: Callable[[str, str], bool], name: str, hook: Hook) -> None:
    """Runs right after a top-level `def` or `class`, before the module can call it."""
    _definition_hooks.append((matches, name, hook))


def watch() -> None:
    get_code, exec_module = SourceFileLoader.get_code, SourceFileLoader.exec_module

    def get_current_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        path = loader.path
        if is_installed(path) or is_ours(name):
            return get_code(loader, name)
        project_files[path] = name
        watched = {defined for matches, defined, _ in _definition_hooks if matches(name, path)}
        if watched:
            return _compile_with_hooks(path, watched)
        if _cached_since_last_edit(path):
            return get_code(loader, name)
        return compile(loader.get_data(path), path, "exec", dont_inherit=True)

    def exec_and_patch(loader: SourceFileLoader, module: ModuleType) -> None:
        name, path = module.__name__, loader.path
        early = [(key, hook) for matches, key, hook in _definition_hooks if matches(name, path)]
        if early:
            vars(module)[_AFTER_DEFINITION] = functools.partial(_run_hooks, early, module)
        exec_module(loader, module)
        for hook in _named_hooks.get(name, []):
            hook(module)
        for matches, hook in _hooks:
            if matches(name, path):
                hook(module)

    SourceFileLoader.get_code = get_current_code  # type: ignore[method-assign,assignment]
    SourceFileLoader.exec_module = exec_and_patch  # type: ignore[method-assign,assignment]


def _run_hooks(hooks: list[tuple[str, Hook]], module: ModuleType, defined: str) -> None:
    for name, hook in hooks:
        if name == defined:
            hook(module)


def _cached_since_last_edit(path: str) -> bool:
    """Python's own check misses an edit that keeps the size and falls in the same second."""
    try:
        return Path(cache_from_source(path)).stat().st_mtime_ns > Path(path).stat().st_ctime_ns
    except OSError:
        return False


def _compile_with_hooks(path: str, watched: set[str]) -> CodeType:
    tree = ast.parse(Path(path).read_bytes(), path)
    statements, tree.body = tree.body, []
    for statement in statements:
        tree.body.append(statement)
        if (name := getattr(statement, "name", None)) in watched:
            tree.body += ast.parse(f"{_AFTER_DEFINITION}({name!r})").body
    return compile(tree, path, "exec", dont_inherit=True)


def leave_out_of_latency() -> None:
    """An import on first use is warm-up, as is waiting for another thread's."""
    machinery = importlib._bootstrap
    for name in ("_find_and_load", "_lock_unlock_module"):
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
