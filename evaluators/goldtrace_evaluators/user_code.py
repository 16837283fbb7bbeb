"""Importing the user's functions and models, and noticing when they change.

Replay does this in a sandboxed worker.
"""

import importlib
import sys
from importlib.machinery import PathFinder
from pathlib import Path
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
    from goldtrace._outline import Module
    from goldtrace._source import hashes_of

    module_name, _, name = reference.partition(":")
    home = getattr(getattr(sys.modules[module_name], name), "__module__", None)

    def find(wanted: str) -> Module | None:
        module = sys.modules.get(wanted)
        file = getattr(module, "__file__", None) or ""
        if module is None or not file.endswith(".py"):
            return None
        counts = wanted in (module_name, home) or _is_project_file(file, base_dir)
        return Module(Path(file), module.__package__ or "") if counts else None

    start = find(module_name)
    return fingerprint((start and hashes_of(start, [(name,)], find)) or reference)
