"""The candidate's own code: which files it is, what they define, and their fingerprint."""

import ast
import functools
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from goldtrace_replay.worker import audit, imports
from goldtrace_replay.worker.digests import FileDigests, digest_of
from goldtrace_replay.worker.messages import WorkerPlan
from goldtrace_schemas.canonical import fingerprint

_INDENTED_IMPORT = re.compile(rb"^[ \t]+(?:from|import)\s", re.MULTILINE)
_QUOTED_PATH = re.compile(rb"""["'](\w[\w./-]{2,120})["']""")
_PROMPT_LIKE = re.compile(
    rb"prompt|instruction|template|system.*\.|\.j2$|\.jinja2?$", re.IGNORECASE
)
_LARGEST_DATA_FILE = 16 * 2**20


class Definition(NamedTuple):
    path: str  # module:name
    decorated: bool  # with our @tool or @retriever


class Project:
    def __init__(self, plan: WorkerPlan) -> None:
        self._base_dir = base_dir = Path(plan.base_dir)
        repository = (each for each in [base_dir, *base_dir.parents] if (each / ".git").exists())
        self._root = Path(plan.checkout.root) if plan.checkout else next(repository, base_dir)
        self._opened: dict[str, bool] = {}  # path: whether for writing
        self._unreported: list[str] = []
        audit.listen({"open": self._note_opened})

    def _note_opened(self, file: Any, _mode: object, flags: int) -> None:
        if isinstance(file, int):
            return
        path, writing = os.fsdecode(file), bool(flags & (os.O_WRONLY | os.O_RDWR))
        if path not in self._opened or writing > self._opened[path]:
            self._opened[path] = writing
            self._unreported.append(path)

    @functools.cached_property
    def _modules(self) -> dict[Path, str]:
        """Those imported so far, and those that their functions will import when called."""
        found = {Path(path): name for path, name in list(imports.project_files.items())}
        unread = [(path, name, True) for path, name in found.items()]
        while unread:
            path, name, loaded = unread.pop()
            if loaded and not _INDENTED_IMPORT.search(path.read_bytes()):
                continue
            for imported in _imported_names(path, name):
                file = None if imported in sys.modules else _file_of(imported)
                if file and file not in found:
                    found[file] = imported
                    unread.append((file, imported, False))
        return found

    def code_fingerprint(self, entry_file: str | None, entry_name: str) -> str:
        code = [path for path in self._modules if path.is_relative_to(self._root)]
        entry = digest_of(Path(entry_file)) if entry_file and Path(entry_file).is_file() else None
        return fingerprint(
            [entry_name, entry, {self._name(path): digest_of(path) for path in code}]
        )

    def prompt_files(self) -> FileDigests:
        """Those that the code names, which it may not read until a case runs."""
        named = [
            folder / os.fsdecode(text)
            for module in self._modules
            for text in set(_QUOTED_PATH.findall(module.read_bytes()))
            if _PROMPT_LIKE.search(text)
            for folder in {module.parent, self._base_dir}
        ]
        files = [file for path in named for file in (path.iterdir() if path.is_dir() else [path])]
        return {self._name(file): digest_of(file) for file in files if self._is_data(file)}

    def newly_opened_files(self) -> FileDigests:
        """A prompt or a setting in a file is as much the workflow as its code."""
        digests: FileDigests = {}
        while self._unreported:
            opened = self._unreported.pop()
            if self._is_data(path := self._base_dir / opened):
                with suppress(OSError):
                    digests[self._name(path)] = None if self._opened[opened] else digest_of(path)
        return digests

    def _is_data(self, path: Path) -> bool:
        return (
            path.suffix != ".py"
            and "__pycache__" not in path.parts
            and not imports.is_installed(str(path))
            and path.is_relative_to(self._root)
            and not path.name.startswith(".")  # such as .env, which differs between machines
            and path.is_file()
            and path.stat().st_size <= _LARGEST_DATA_FILE
        )

    def _name(self, path: Path) -> str:
        return os.path.relpath(path, self._base_dir)

    @functools.cached_property
    def definitions(self) -> dict[str, Definition]:
        """Every function by the name that a trace would give it."""
        found: dict[str, Definition] = {}
        for path, module in self._modules.items():
            tree = _parse(path)
            for node in ast.walk(tree):
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                    name = _step_name(node, tree)
                    definition = Definition(f"{module}:{node.name}", name is not None)
                    if name or node.name not in found:
                        found[name or node.name] = definition
        return found


def _parse(path: Path) -> ast.Module:
    with suppress(SyntaxError, ValueError):  # the import itself will say so
        return ast.parse(path.read_bytes())
    return ast.Module([], [])


def _imported_names(path: Path, module: str) -> Iterator[str]:
    package = module.split(".")[: None if path.name == "__init__.py" else -1]
    for node in ast.walk(_parse(path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) - node.level + 1] if node.level else []
            source = ".".join([*above, *filter(None, [node.module])])
            yield source
            yield from (f"{source}.{alias.name}" for alias in node.names)


def _file_of(module: str) -> Path | None:
    if not module or imports.is_ours(module):
        return None
    top, *rest = module.split(".")
    homes = getattr(sys.modules.get(top), "__path__", None) or [f"{p}/{top}" for p in sys.path]
    for home in homes:
        if not imports.is_installed(home):
            stem = "/".join([home, *rest])
            for file in (Path(stem, "__init__.py"), Path(f"{stem}.py")):
                if file.is_file():
                    return file
    return None


def _step_name(function: ast.FunctionDef | ast.AsyncFunctionDef, tree: ast.Module) -> str | None:
    for decorator in function.decorator_list:
        call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
        if ast.unparse(call.func) in _our_decorators(tree):
            given = [each.value for each in call.keywords if each.arg == "name"]
            return str(getattr(given[0], "value", function.name)) if given else function.name
    return None


@functools.lru_cache(maxsize=1)
def _our_decorators(tree: ast.Module) -> set[str]:
    """As this module spells them."""
    kinds = ("tool", "retriever")
    spellings: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            ours = [each.asname or each.name for each in node.names if each.name == "goldtrace"]
            spellings.update(f"{package}.{kind}" for package in ours for kind in kinds)
        elif isinstance(node, ast.ImportFrom) and node.module == "goldtrace":
            spellings.update(each.asname or each.name for each in node.names if each.name in kinds)
    return spellings
