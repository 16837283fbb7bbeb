"""Which git commit a baseline is frozen from."""

import os
import subprocess
from pathlib import Path

from goldtrace_replay.candidates.settings import GIT_PREFIX, CandidateSpec, is_git


def commit_of(candidate: CandidateSpec, folder: Path, ignoring: Path) -> tuple[str | None, bool]:
    """Give the commit that the candidate runs from, and whether tracked files differ from it.

    The commit is None outside a repository, or without git. The file `ignoring` is the baseline
    itself, which differs whenever it has been frozen again.
    """
    if is_git(candidate):
        ref = str(candidate).removeprefix(GIT_PREFIX)
        # A CI checkout has the other branches only as the remote's.
        return _resolve(folder, ref) or _resolve(folder, f"origin/{ref}"), False
    if not (commit := _resolve(folder, "HEAD")):
        return None, False
    root = Path(_git(folder, "rev-parse", "--show-toplevel"))
    changed = _git(root, "diff", "--name-only", "-z", "HEAD", "--").split("\0")
    return commit, any(name and (root / name).resolve() != ignoring.resolve() for name in changed)


def _resolve(folder: Path, ref: str) -> str | None:
    return _git(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}") or None


def _git(folder: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return os.fsdecode(done.stdout).removesuffix("\n")
