"""`module:name` and `path/to/file.py:name`."""

import functools
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any


class Target:
    def __init__(self, text: str, base_dir: str) -> None:
        self.where, _, self.attribute = text.rpartition(":")
        is_file = self.where.endswith(".py") or "/" in self.where
        self.file = Path(base_dir, self.where).resolve() if is_file else None

    def matches(self, name: str, path: str) -> bool:
        """Also under another module name, as `src.tools` is for `tools`."""
        if self.file:
            return path.endswith(self.file.name) and Path(path).resolve() == self.file
        return name == self.where or name.endswith(f".{self.where}")

    def import_module(self) -> ModuleType:
        return _import_file(self.file) if self.file else importlib.import_module(self.where)

    def look_up(self, module: ModuleType) -> Any:
        return functools.reduce(getattr, self.attribute.split("."), module)


def import_root(file: Path) -> Path:
    """The folder above the file's outermost package."""
    return next(folder for folder in file.parents if not (folder / "__init__.py").exists())


def _import_file(file: Path) -> ModuleType:
    if not file.is_file():
        raise FileNotFoundError(f"there is no file {file}")
    for module in list(sys.modules.values()):
        loaded_from = str(getattr(module, "__dict__", {}).get("__file__"))
        if loaded_from.endswith(file.name) and os.path.realpath(loaded_from) == str(file):
            return module
    *packages, stem = file.relative_to(import_root(file)).with_suffix("").parts
    if packages:
        if str(import_root(file)) not in sys.path:
            sys.path.append(str(import_root(file)))
        return importlib.import_module(".".join([*packages, stem]).removesuffix(".__init__"))
    name = stem.replace(".", "_")
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise ImportError(f"{file} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
