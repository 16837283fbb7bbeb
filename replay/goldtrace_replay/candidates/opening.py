"""The one way in: open an executor for a version of a workflow, and submit cases to it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from goldtrace_replay.candidates.executor import Executor
from goldtrace_replay.candidates.play import unplayed_notes, with_earlier_turns
from goldtrace_replay.candidates.python_candidate import Ladder, open_python
from goldtrace_replay.candidates.sandboxing import UNCONFINED, allowed_paths
from goldtrace_replay.candidates.settings import (
    CandidateSpec,
    ExecutionSettings,
    HttpCandidate,
    PromptCandidate,
    is_git,
    reference_of,
)
from goldtrace_replay.worker.messages import CheckoutPlan
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError


@contextmanager
def open_executor(
    spec: CandidateSpec,
    settings: ExecutionSettings,
    base_dir: Path,
    cases: Sequence[Case],
    *,
    candidate: CandidateSpec | None = None,
    record: bool = False,
    ladder: Ladder | None = None,
    within: tuple[Path, CheckoutPlan] | None = None,
) -> Iterator[Executor]:
    """Entering raises a GoldtraceError if this version cannot run `cases` safely.

    `candidate` is what a `git:REF` spec runs from its checkout, and `within` is a checkout that
    the caller has made. With `record`, tools and retrievers that only read run live; those that
    write still never do. Leaving stops the work at once, and cancels the futures that are not done.
    """
    reference, checkout = reference_of(spec), None
    executor: Executor
    # A checkout may change the paths that the suite names, and not its own copies of them.
    settings = settings.model_copy(update={"allow_paths": allowed_paths(settings, base_dir)})
    if within:
        base_dir, checkout = within
    with ExitStack() as stack:
        if is_git(spec):
            from goldtrace_replay.candidates.checkout import checked_out

            if candidate is None or isinstance(candidate, HttpCandidate) or is_git(candidate):
                raise GoldtraceError(
                    f"{reference} runs the suite's own candidate from that commit, "
                    "so `candidate` must be a Python function or a prompt."
                )
            base_dir, checkout = stack.enter_context(checked_out(reference, base_dir))
            spec = candidate
        if isinstance(spec, HttpCandidate):
            from goldtrace_replay.candidates.http_candidate import open_http

            executor = stack.enter_context(open_http(spec, settings, with_earlier_turns(cases)))
        elif isinstance(spec, PromptCandidate):
            from goldtrace_replay.candidates.prompts.executor import open_prompt

            # Only Goldtrace's own code runs, so this works where there is no sandbox.
            settings = settings.model_copy(update={"sandbox": "off"})
            executor = stack.enter_context(open_prompt(spec, settings, base_dir, cases, reference))
        else:
            cases = with_earlier_turns(cases)
            executor = stack.enter_context(
                open_python(spec, settings, base_dir, cases, reference, record, checkout, ladder)
            )
            if settings.sandbox == "off":
                executor.as_opened.notes.append(UNCONFINED)
        executor.id_argument = settings.conversation_argument
        if executor.runs_the_app:
            executor.as_opened.notes += unplayed_notes(cases, executor.id_argument)
        yield executor
