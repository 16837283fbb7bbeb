"""The one way in: open an executor for a version of a workflow, and submit cases to it."""

from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from goldtrace_replay.execution.description import Description
from goldtrace_replay.execution.settings import CandidateSpec, ExecutionSettings
from goldtrace_schemas.case import Case
from goldtrace_schemas.draw import Outcome


class Executor(Protocol):
    @property
    def description(self) -> Description:
        """Known once open. Tools that the candidate imports late are added as cases finish."""

    def submit(self, case: Case) -> Future[Outcome]:
        """Thread-safe, and never blocks. The future ends in an outcome, whatever the case does."""


def open_executor(
    spec: CandidateSpec,
    settings: ExecutionSettings,
    base_dir: Path,
    cases: Sequence[Case],
    *,
    candidate: CandidateSpec | None = None,
    record: bool = False,
) -> AbstractContextManager[Executor]:
    """Entering raises a GoldtraceError if this version cannot run `cases` safely.

    `candidate` is what a `git:REF` spec runs from its checkout. With `record`, tools and
    retrievers that only read run live; those that write still never do. Leaving stops the work
    at once, and cancels the futures that are not done.
    """
    from goldtrace_replay.execution.python_candidate import open_python

    return open_python(spec, settings, base_dir, cases, record)
