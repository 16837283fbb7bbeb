"""Importing the user's functions and models, and noticing when they change."""

import ast
import importlib
import inspect
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.errors import GoldtraceError

_suite_folders: set[str] = set()


def load_object(reference: str, base_dir: Path) -> Any:
    module_name, _, name = reference.partition(":")
    _prefer_folder(str(base_dir), module_name.partition(".")[0])
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise GoldtraceError(
            f"cannot import {module_name} from {base_dir} ({type(error).__name__}: {error}); "
            f'check that `python -c "import {module_name}"` works in that folder'
        ) from error
    if not hasattr(module, name):
        where = getattr(module, "__file__", None) or module_name
        raise GoldtraceError(f"{where} defines no {name}; check its spelling")
    return getattr(module, name)


def _prefer_folder(folder: str, package: str) -> None:
    """Two suites run by one process may each have a `checks` module of their own."""
    _suite_folders.add(folder)
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    importlib.invalidate_caches()
    here = PathFinder.find_spec(package, [folder])
    loaded = getattr(sys.modules.get(package), "__file__", None)
    if here is None or loaded is None or loaded == here.origin:
        return
    if any(_is_project_file(loaded, Path(other)) for other in _suite_folders):
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]


def _is_project_file(file: str, base_dir: Path) -> bool:
    return Path(file).is_relative_to(base_dir) and "site-packages" not in Path(file).parts


def source_fingerprint(reference: str, base_dir: Path) -> str:
    """A hash of a definition and of the project's definitions that it names.

    The whole file would be too much: it often holds the prompt that is under test.
    """
    module_name, _, name = reference.partition(":")
    pending = [(sys.modules[module_name], name)]
    sources: dict[tuple[ModuleType, str], list[str]] = {}
    outlines: dict[ModuleType, _Outline] = {}
    while pending:
        module, name = place = pending.pop()
        if place in sources:
            continue
        if module not in outlines:
            outlines[module] = _Outline(module)
        outline = outlines[module]
        statements = outline.bindings.get(name, [])
        sources[place] = [outline.text(statement) for statement in statements]
        pending += [
            (other, used)
            for other, used in outline.named_by(name)
            if other is module
            or not any(sources.values())  # still looking for the definition itself
            or _is_project_file(getattr(other, "__file__", None) or "", base_dir)
        ]
    return fingerprint(sorted(text for texts in sources.values() for text in texts) or reference)


class _Outline:
    """A module's top-level statements, by the name that each binds."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module
        try:
            source = inspect.getsource(module)
        except (OSError, TypeError):
            source = ""
        self._lines = source.split("\n")
        self.bindings: dict[str, list[ast.stmt]] = {}
        self._imports: dict[str, tuple[str, str]] = {}
        for statement in ast.parse(source).body:
            if isinstance(statement, ast.ImportFrom):
                origin = "." * statement.level + (statement.module or "")
                for alias in statement.names:
                    self._imports[alias.asname or alias.name] = origin, alias.name
            for name in _bound_names(statement):
                self.bindings.setdefault(name, []).append(statement)

    def text(self, statement: ast.stmt) -> str:
        first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
        return "\n".join(self._lines[first - 1 : statement.end_lineno])

    def named_by(self, name: str) -> list[tuple[ModuleType, str]]:
        named = []
        if name in self._imports:
            origin, original = self._imports[name]
            named.append((importlib.import_module(origin, self._module.__package__), original))
        for node in (node for part in self.bindings.get(name, []) for node in ast.walk(part)):
            if isinstance(node, ast.Name):
                named.append((self._module, node.id))
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                owner = vars(self._module).get(node.value.id)
                if isinstance(owner, ModuleType):
                    named.append((owner, node.attr))
        return named


def _bound_names(node: ast.AST) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    if isinstance(node, ast.comprehension):
        return set()
    return {name for child in ast.iter_child_nodes(node) for name in _bound_names(child)}
