"""What lets a canary go ahead: a run that passed, and no reviewer who objects."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.runs.sign_offs import SignOffService, describe_rejections
from goldtrace_collector.runs.stored_runs import RunService
from goldtrace_collector.services import Services
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import Run, RunListing
from goldtrace_schemas.run_parts import RunPart


class Gated(NamedTuple):
    run: RunListing
    version: str
    workflow: str | None  # None where the version is the function's own name, which says it all


def gated_run(runs: RunService, version: str | None, workflow: str | None) -> Gated:
    """The newest run of that version and workflow, if it passed. None stands for any."""
    others: set[str] = set()
    for listing in runs.listings():
        named = listing.candidate.version or listing.candidate.reference  # as `Rollout` does
        if version not in (None, named):
            continue
        if listing.candidate.version is None:
            return _passed(Gated(listing, named, None))
        head, names = runs.stored(listing.id)
        ran = _workflows(chain([head], runs.parts(names)))
        if workflow in ran or (ran and workflow is None):
            return _passed(Gated(listing, named, workflow or min(ran)))
        # A candidate that failed every case may have named no workflow.
        if not ran:
            _passed(Gated(listing, named, None))
        others |= ran or {"one that the run does not name"}
    wanted = (version or "a candidate") + (f" of the workflow {workflow}" if workflow else "")
    only = f", only of {', '.join(sorted(others))}" if others else ""
    raise GoldtraceError(
        f"The server holds no run of {wanted}{only}. Gate it with `goldtrace replay`, bring a run "
        "from CI with `goldtrace runs push`, or use --force."
    )


def rejection_of(services: Services, caller: Caller, run_id: str | None) -> str | None:
    """Say who rejects which outputs of the run now, whatever its verdict was."""
    rejections = SignOffService(services, caller).rejections(run_id) if run_id else []
    return describe_rejections(rejections) if rejections else None


def _workflows(pieces: Iterable[Run | RunPart]) -> set[str]:
    """A candidate behind a URL leaves no trace, so its cases have to say."""
    traced: set[str | None] = set()
    recorded: set[str | None] = set()
    for piece in pieces:
        traced |= {each.recording.workflow for each in piece.draws if each.arm == "candidate"}
        recorded |= {case.recorded.workflow for case in piece.dataset_cases if case.recorded}
    return set(filter(None, traced)) or set(filter(None, recorded))


def _passed(gated: Gated) -> Gated:
    run = gated.run
    if run.verdict == "block" or run.undecided:
        raise GoldtraceError(
            f"The newest run of {gated.version}, {run.id}, was "
            f"{'blocked' if run.verdict == 'block' else 'undecided'}. Mend that and replay, "
            "name another --version, or use --force."
        )
    return gated
