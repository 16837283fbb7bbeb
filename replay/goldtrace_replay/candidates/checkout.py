"""A temporary copy of a git ref, made without touching the working tree or the index."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import unquote, urlsplit

from goldtrace_replay.candidates.settings import GIT_PREFIX
from goldtrace_replay.worker.messages import CheckoutPlan
from goldtrace_schemas.errors import GoldtraceError


@contextmanager
def checked_out(reference: str, base_dir: Path) -> Iterator[tuple[Path, CheckoutPlan]]:
    """Gives the counterpart of `base_dir` in the copy."""
    found = _git(base_dir, "rev-parse", "--show-toplevel")
    if found.returncode:
        raise GoldtraceError(f"{reference} needs a git repository: {found.stderr.strip()}")
    working_tree = Path(found.stdout.removesuffix("\n")).resolve()
    commit = commit_named(reference, working_tree)
    with tempfile.TemporaryDirectory(prefix="goldtrace-checkout-") as scratch:
        root = Path(scratch, "tree").resolve()
        for command in (["read-tree", commit], ["checkout-index", "--all", f"--prefix={root}/"]):
            done = _git(working_tree, *command, GIT_INDEX_FILE=f"{scratch}/index")
            if done.returncode:
                raise GoldtraceError(f"Cannot check out {reference}: {done.stderr.strip()}")
        folder = base_dir.resolve().relative_to(working_tree)
        (root / folder).mkdir(parents=True, exist_ok=True)  # the suite may be newer than the ref
        installed = _installed_copies(working_tree, root)
        yield root / folder, CheckoutPlan(reference, str(root), str(working_tree), installed)


def git_output(folder: Path, *arguments: str) -> str:
    """Give what a git command prints, or nothing if it fails or git is missing."""
    with suppress(GoldtraceError):
        if not (done := _git(folder, *arguments)).returncode:
            return done.stdout.removesuffix("\n")
    return ""


def commit_named(reference: str, working_tree: Path) -> str:
    """Resolve a branch, tag or commit, with or without `git:` before it."""
    ref = reference.removeprefix(GIT_PREFIX)
    # A CI checkout has the other branches only as the remote's.
    for name in (ref, f"origin/{ref}"):
        found = _git(
            working_tree, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"
        )
        if not found.returncode:
            return found.stdout.strip()
    if _git(working_tree, "rev-parse", "--is-shallow-repository").stdout.strip() == "true":
        raise GoldtraceError(
            f"This shallow clone does not have `{ref}`. Fetch it, as with `git fetch --depth 1 "
            f"origin {ref}:{ref}`, or set `fetch-depth: 0` on actions/checkout."
        )
    raise GoldtraceError(f"Git knows no branch, tag or commit `{ref}` in {working_tree}.")


def _installed_copies(working_tree: Path, root: Path) -> dict[str, str]:
    """After `pip install .`, a project's modules are in site-packages, as they were that day."""
    copies = {}
    for distribution in distributions():
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if "dir_info" not in origin or origin["dir_info"].get("editable"):
            continue
        source = Path(unquote(urlsplit(origin["url"]).path)).resolve()
        if source.is_relative_to(working_tree):
            for file in distribution.files or []:
                if file.suffix == ".py":
                    project = root / source.relative_to(working_tree)
                    copies[file.parts[0].removesuffix(".py")] = str(project)
    return copies


def _git(folder: Path, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
    # Sparse patterns would leave files out; a split index or a hook would write in the repository.
    plain = ("core.sparseCheckout=false", "core.splitIndex=false", f"core.hooksPath={os.devnull}")
    options = [word for setting in plain for word in ("-c", setting)]
    try:
        return subprocess.run(
            ["git", *options, *arguments],
            cwd=folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            errors="surrogateescape",
        )
    except FileNotFoundError:
        raise GoldtraceError("A `git:` version needs git, which is not on the PATH.") from None
