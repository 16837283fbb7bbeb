"""Works out which version the baseline was, and so what has changed since."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from goldtrace_replay.baselines.frozen import read_frozen
from goldtrace_replay.candidates.checkout import checked_out, commit_named, git_output
from goldtrace_replay.candidates.settings import (
    GIT_PREFIX,
    IMPORT_PATH,
    HttpCandidate,
    PromptCandidate,
    is_git,
    reference_of,
)
from goldtrace_replay.explaining.code_changes import CodeChange, FunctionChange
from goldtrace_replay.explaining.edits import Change
from goldtrace_replay.explaining.prompt_changes import PromptChange, Prompted, as_recorded
from goldtrace_replay.suite import Suite, load_live_suite, load_suite
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.home import home_path
from goldtrace_schemas.run import Run
from goldtrace_schemas.wording import first_few

_SINCE_HINT = "Name the commit that worked with --since REF."


class _Start(NamedTuple):
    commit: str
    doubt: str | None = None  # says why that commit may not be the baseline


def change_of(
    run: Run,
    suite: Suite,
    suite_path: Path,
    cases: Sequence[Case],
    since: str | None,
    stack: ExitStack,
) -> Change:
    """Temporary checkouts last as long as `stack`. `since` overrides the baseline's commit."""
    spec, live = suite.entry_point, suite.live_baseline
    if isinstance(spec, HttpCandidate):
        raise GoldtraceError(
            f"Goldtrace cannot build other versions of the endpoint {spec.url}. "
            "`explain` needs a Python function or a prompt as the candidate."
        )
    written = load_live_suite(suite_path)
    source = suite_path.name if _is_written(spec, written) else "--candidate"
    if isinstance(spec, PromptCandidate):
        return _prompt_change(suite, spec, suite_path, source, cases, since, stack)
    # Recorded outputs came from the function that the suite names, if an option chose another.
    was = _frozen_reference(suite) or live or (written.has_candidate and written.candidate)
    old = was if isinstance(was, str) and not is_git(was) and IMPORT_PATH.fullmatch(was) else spec
    function = FunctionChange(source, old, spec)
    if isinstance(live, str) and not (is_git(live) or is_git(suite.candidate) or since):
        return function
    if function.edits and not (since or _has_commit(suite.base_dir)):
        function.notes.append("Without git, the choice of function is the only edit in sight.")
        function.is_exact = False
        return function
    start = _start(suite, since)
    own_files = [suite_path.name, suite.dataset, suite.frozen_file or suite_path.name]
    left_out = [suite.base_dir / name for name in own_files]
    # The home may be the project's own folder.
    left_out += [home_path()] if not suite.base_dir.is_relative_to(home_path()) else []
    change = CodeChange(stack, suite, start.commit, function, left_out)
    _note_doubt(change, start)
    if edited := change.edited_after(run.started_at.timestamp()):
        change.notes.append(
            f"The answer is about the files as they are now, and some were edited after the run "
            f"({first_few(edited)})."
        )
    return change


def _is_written(spec: str | PromptCandidate, written: Suite) -> bool:
    """Say whether the suite's file names this candidate, and no option chose it."""
    own = written.entry_point if written.has_candidate else None
    if isinstance(spec, PromptCandidate) and isinstance(own, PromptCandidate):
        return spec.model_dump() == own.model_dump()
    return spec == own


def _prompt_change(
    suite: Suite,
    spec: PromptCandidate,
    suite_path: Path,
    source: str,
    cases: Sequence[Case],
    since: str | None,
    stack: ExitStack,
) -> Change:
    def folder_at(reference: object) -> Path:
        return stack.enter_context(checked_out(str(reference), suite.base_dir))[0]

    folder = folder_at(suite.candidate) if is_git(suite.candidate) else suite.base_dir
    new, live, frozen = Prompted.read(spec, folder), suite.live_baseline, _frozen_reference(suite)
    if isinstance(live, PromptCandidate) and not since:
        old = Prompted.read(live, suite.base_dir)
        return PromptChange(reference_of(live), source, old, new, cases)
    was_a_prompt = frozen and (is_git(frozen) or " on " in frozen)
    old = as_recorded(spec)
    if not (since or is_git(live) or was_a_prompt) or frozen == reference_of(old.spec):
        return PromptChange("the recorded calls", source, old, new, cases)
    start = _start(suite, since)
    folder = folder_at(GIT_PREFIX + start.commit)
    # A live `git:REF` runs today's keys with that commit's prompt file.
    then = spec
    with suppress(GoldtraceError):
        written = load_suite(folder / suite_path.name).candidate
        is_overridden = is_git(live) or frozen == reference_of(spec) != reference_of(written)
        then = written if isinstance(written, PromptCandidate) and not is_overridden else spec
    if frozen and not (since or is_git(frozen) or frozen == reference_of(then)):
        raise GoldtraceError(
            f"The baseline was frozen from {frozen}, which the suite at commit "
            f"{start.commit[:12]} does not name. {_SINCE_HINT}"
        )
    old = Prompted.read(then, folder)
    change = PromptChange(f"commit {start.commit[:12]}", source, old, new, cases)
    _note_doubt(change, start)
    return change


def _note_doubt(change: Change, start: _Start) -> None:
    if start.doubt:
        change.is_exact = False
        change.notes.append(f"{start.doubt} If another commit worked, name it with --since REF.")


def _frozen_reference(suite: Suite) -> str | None:
    file = suite.frozen_file
    return read_frozen(suite.base_dir / file).candidate.reference if file else None


def _has_commit(folder: Path) -> bool:
    return bool(git_output(folder, "rev-parse", "--verify", "--quiet", "HEAD"))


def _start(suite: Suite, since: str | None) -> _Start:
    folder = suite.base_dir
    if not _has_commit(folder):
        raise GoldtraceError(
            f"`explain` finds the changes with git, and {folder} is in no repository with a "
            "commit. Commit the version that works, then freeze the baseline."
        )
    if since or is_git(suite.live_baseline):
        return _Start(commit_named(str(since or suite.live_baseline), folder))
    if not suite.frozen_file:
        doubt = "This baseline names no commit, so the changes are those since HEAD."
        return _Start(commit_named("HEAD", folder), doubt)
    frozen = read_frozen(folder / suite.frozen_file)
    problem = "names no commit" if not frozen.commit else "was frozen with uncommitted changes"
    commit = None
    if frozen.commit:
        try:
            commit = commit_named(frozen.commit, folder)
        except GoldtraceError:  # A squash or a rebase drops the commit.
            problem = f"was frozen at {frozen.commit[:12]}, which this clone lacks"
    if commit and not frozen.uncommitted:
        return _Start(commit)
    # What was frozen is usually committed together with the frozen file.
    if holder := _commit_that_added(folder, suite.frozen_file):
        doubt = f"The baseline {problem}, so the changes are those since it was committed."
        return _Start(holder, doubt)
    if commit:
        return _Start(commit, f"The baseline {problem}, which are among the edits here.")
    raise GoldtraceError(f"The baseline {suite.frozen_file} {problem}. {_SINCE_HINT}")


def _commit_that_added(folder: Path, file: str) -> str | None:
    """Give the commit that last changed the file, if it holds the file as it is now."""
    commit = git_output(folder, "rev-list", "-1", "HEAD", "--", file)
    committed = git_output(folder, "rev-parse", "--verify", "--quiet", f"{commit}:./{file}")
    return commit if commit and committed == git_output(folder, "hash-object", file) else None
