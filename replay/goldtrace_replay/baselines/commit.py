"""Which git commit a baseline is frozen from."""

from collections.abc import Iterable
from pathlib import Path

from goldtrace_replay.candidates.checkout import commit_named, git_output
from goldtrace_replay.candidates.settings import CandidateSpec, PromptCandidate, is_git


def commit_of(
    candidate: CandidateSpec, folder: Path, ignoring: Path, read: Iterable[str] = ()
) -> tuple[str | None, bool]:
    """Give the commit that the candidate runs from, and whether the working tree differs from it.

    The commit is None outside a repository, or without git. The file `ignoring` is the baseline
    itself, which differs whenever it has been frozen again. An untracked file counts if it is
    Python, or among those that the candidate has `read`.
    """
    if is_git(candidate):
        return commit_named(str(candidate), folder), False
    if not (commit := git_output(folder, "rev-parse", "--verify", "--quiet", "HEAD")):
        return None, False
    root = Path(git_output(folder, "rev-parse", "--show-toplevel"))
    if isinstance(candidate, PromptCandidate) and candidate.prompt:
        read = [candidate.prompt]
    used = {(folder / name).resolve() for name in read}
    changed = git_output(root, "diff", "--name-only", "-z", "HEAD", "--").split("\0")
    untracked = git_output(root, "ls-files", "--others", "--exclude-standard", "-z").split("\0")
    changed += [n for n in untracked if n.endswith(".py") or (root / n).resolve() in used]
    return commit, any(name and (root / name).resolve() != ignoring.resolve() for name in changed)
