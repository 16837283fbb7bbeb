"""The hunks between a commit and a Python candidate, applied in temporary checkouts."""

import filecmp
import itertools
import os
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from goldtrace_replay.candidates.checkout import checked_out, git_output
from goldtrace_replay.candidates.settings import GIT_PREFIX, is_git
from goldtrace_replay.explaining.edits import Change, Edit, TextChange, Version, key_edit
from goldtrace_replay.explaining.experiments import Subset
from goldtrace_replay.explaining.own_output import is_own_output
from goldtrace_replay.suite import Suite
from goldtrace_replay.worker.messages import CheckoutPlan

_PROSE_SUFFIXES = (".txt", ".md", ".prompt", ".prompty", ".j2", ".jinja", ".jinja2")
_LARGEST_TEXT = 2**20  # A larger file changes as a whole.


@dataclass
class _ChangedFile:
    name: str
    first: int  # the place of its first edit
    text: TextChange | None  # None if the file is added, deleted or replaced as a whole

    def places_in(self, subset: Subset) -> frozenset[int]:
        count = len(self.text.edits) if self.text else 1
        return frozenset(place for place in range(count) if self.first + place in subset)


@dataclass
class _Checkout:
    base_dir: Path
    plan: CheckoutPlan
    subset: Subset = frozenset()  # the edits that it holds now


class FunctionChange(Change):
    """Another function in the same tree, which is one edit."""

    def __init__(self, source: str, old: str, new: str) -> None:
        super().__init__(old)
        self._functions = old, new
        self.edits = [key_edit(source, "candidate", old, new)] if old != new else []

    @contextmanager
    def version(self, subset: Subset) -> Iterator[Version]:
        yield Version(self._functions[bool(subset)])


class CodeChange(Change):
    def __init__(
        self,
        stack: ExitStack,
        suite: Suite,
        commit: str,
        function: FunctionChange,
        left_out: Collection[Path],
    ) -> None:
        """The checkouts last as long as `stack`. Files in or under `left_out` make no edits."""
        super().__init__(f"commit {commit[:12]}")
        self._stack, self._suite, self._commit, self._function = stack, suite, commit, function
        self._left_out = [path.resolve() for path in left_out]
        self._idle: list[_Checkout] = []
        # Python takes a source file of the same size and time for the one that it has compiled.
        self._times = itertools.count(int(time.time()) + 1)
        plan = stack.enter_context(checked_out(GIT_PREFIX + commit, suite.base_dir))[1]
        self._old, self._tree = Path(plan.root), Path(plan.working_tree)
        self._new = self._tree
        if is_git(suite.candidate):
            plan = stack.enter_context(checked_out(str(suite.candidate), suite.base_dir))[1]
            self._new = Path(plan.root)
        self.edits = list(function.edits)
        self._files = [file for name in self._names() if (file := self._read(name))]

    def edited_after(self, moment: float) -> list[str]:
        """New files are left out, since the run itself may have written them."""
        names = (file.name for file in self._files if file.text)
        edited = [name for name in names if (self._new / name).stat().st_mtime > moment]
        return edited if self._new == self._tree else []

    def _names(self) -> list[str]:
        """Name the files that may differ. Unlike `git diff`, these never write the index."""
        if self._new == self._tree:
            names = self._listed("diff-index", "--name-only", "-z", self._commit, "--")
            names += self._listed("ls-files", "--others", "--exclude-standard", "-z")
        else:
            roots = (self._old, self._new)
            names = [str(path.relative_to(root)) for root in roots for path in root.rglob("*")]
        return sorted(name for name in set(names) if self._counts(name))

    def _listed(self, *command: str) -> list[str]:
        return [name for name in git_output(self._tree, *command).split("\0") if name]

    def _counts(self, name: str) -> bool:
        path = self._tree / name
        return "__pycache__" not in path.parts and not any(map(path.is_relative_to, self._left_out))

    def _read(self, name: str) -> _ChangedFile | None:
        old, new = self._old / name, self._new / name
        if _are_equal(old, new) or is_own_output(new if _is_file(new) else old):
            return None
        before, after = _text_of(old), _text_of(new)
        file = _ChangedFile(name, len(self.edits), None)
        is_prose = new.suffix.lower() in _PROSE_SUFFIXES
        if before is not None and after is not None:
            file.text = TextChange(name, before, after, prose=is_prose)
            self.edits += file.text.edits
            return file
        verb = "added" if not _is_file(old) else "replaced" if _is_file(new) else "deleted"
        hunks = TextChange(name, before or "", after or "", prose=False).edits
        diff = "\n".join([f"The file was {verb}.", *(hunk.diff for hunk in hunks)])
        self.edits.append(
            Edit(name, hunks[0].lines if after else None, diff, deleted=verb == "deleted")
        )
        return file

    @contextmanager
    def version(self, subset: Subset) -> Iterator[Version]:
        # Checkouts are used again, since making one takes as long as the repository is large.
        checkout = self._idle.pop() if self._idle else self._check_out()
        try:
            for file in self._files:
                if (places := file.places_in(subset)) != file.places_in(checkout.subset):
                    self._write(file, places, Path(checkout.plan.root))
            checkout.subset = subset
            switched = subset.intersection(range(len(self._function.edits)))
            with self._function.version(switched) as function:
                yield Version(function.spec, (checkout.base_dir, checkout.plan))
        finally:
            self._idle.append(checkout)

    def _check_out(self) -> _Checkout:
        made = checked_out(GIT_PREFIX + self._commit, self._suite.base_dir)
        checkout = _Checkout(*self._stack.enter_context(made))
        checkout.plan.ref = "the version under test"
        # Git ignores files that an app needs, such as .env. A link is safe only in the sandbox,
        # where a write through it goes to a copy.
        ignored = ("ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z")
        for name in filter(self._counts, self._listed(*ignored)):
            source, target = self._tree / name, Path(checkout.plan.root, name)
            if os.path.lexists(target) or not target.parent.is_dir():
                continue
            if source.is_file() and source.stat().st_size <= _LARGEST_TEXT:
                shutil.copy(source, target)
            elif self._suite.sandbox == "on" and not any(source.glob("__pycache__")):
                target.symlink_to(source)
        return checkout

    def _write(self, file: _ChangedFile, places: frozenset[int], root: Path) -> None:
        target, source = root / file.name, (self._new if places else self._old) / file.name
        # A link, or a file, may stand where the other version has a folder.
        for folder in reversed(Path(file.name).parents):
            if _is_file(root / folder):
                if not _is_file(source):
                    return
                (root / folder).unlink()
        if _is_file(target):
            target.unlink()
        if not (file.text or _is_file(source)):
            return
        shutil.rmtree(target, ignore_errors=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        if file.text:
            target.write_bytes(file.text.text_with(places).encode(errors="surrogateescape"))
            shutil.copymode(self._old / file.name, target)
        else:
            shutil.copy(source, target, follow_symlinks=False)
        os.utime(target, (next(self._times),) * 2, follow_symlinks=False)


def _is_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _are_equal(old: Path, new: Path) -> bool:
    if old.is_symlink() or new.is_symlink():
        return old.is_symlink() and new.is_symlink() and old.readlink() == new.readlink()
    if old.is_file() and new.is_file():
        return filecmp.cmp(old, new, shallow=False)
    return old.is_file() == new.is_file()


def _text_of(path: Path) -> str | None:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _LARGEST_TEXT:
        return None
    content = path.read_bytes()
    return None if b"\0" in content else content.decode(errors="surrogateescape")
