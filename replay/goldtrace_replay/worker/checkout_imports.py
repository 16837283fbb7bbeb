"""Make the project's modules come from the checkout, whatever points at the working tree."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from goldtrace_replay.worker import imports
from goldtrace_replay.worker.messages import CheckoutPlan


def confine(checkout: CheckoutPlan, base_dir: str) -> None:
    finder = _CheckoutFinder(checkout, base_dir)
    sys.path[:] = [finder.counterpart(folder) or folder for folder in sys.path]
    sys.meta_path.insert(0, finder)


class _CheckoutFinder:
    def __init__(self, checkout: CheckoutPlan, base_dir: str) -> None:
        self._checkout = checkout
        projects = [base_dir, *checkout.installed.values(), checkout.root]
        self._source_dirs = [str(Path(each, sub)) for each in projects for sub in ("", "src")]

    def counterpart(self, path: str) -> str | None:
        """Where a place in the working tree is in the checkout."""
        if imports.is_installed(f"{path}/"):
            return None
        place = Path(path).resolve()
        if place.is_relative_to(self._checkout.root):
            return None
        if not place.is_relative_to(self._checkout.working_tree):
            return None
        return str(self._checkout.root / place.relative_to(self._checkout.working_tree))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if imports.is_ours(name):
            return None
        if name in self._checkout.installed:
            return self._from_checkout(name, self._source_dirs, "an installed copy")
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (
            each.find_spec(name, path, target) for each in others if hasattr(each, "find_spec")
        )
        spec = next(filter(None, specs), None)
        if spec and spec.has_location and spec.origin and (moved := self.counterpart(spec.origin)):
            folder = Path(moved).parents[0 if spec.submodule_search_locations is None else 1]
            return self._from_checkout(name, [str(folder)], spec.origin)
        return spec

    def _from_checkout(self, name: str, folders: list[str], elsewhere: str) -> ModuleSpec:
        if spec := PathFinder.find_spec(name, folders):
            return spec
        raise ModuleNotFoundError(
            f"`{name}` is not in {self._checkout.ref}, and {elsewhere} is not that version of it",
            name=name,
        )
