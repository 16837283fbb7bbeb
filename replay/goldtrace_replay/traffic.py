"""Production's traces, for the commands that work on them rather than on a dataset."""

from collections.abc import Sequence

from goldtrace.client import connect
from goldtrace_curation.source import load_dataset
from goldtrace_curation.turns import as_turn
from goldtrace_replay.suite import Suite
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError, UnavailableError
from goldtrace_schemas.trace import Trace
from goldtrace_schemas.wording import first_few

_RECENT_TRACES = 1000


def workflow_of(suite: Suite) -> str | None:
    """The one that the suite's cases were recorded from, else the only one in recent traffic."""
    workflows = _recorded_workflows(suite)
    if not workflows:
        with connect() as client:
            recent = list(client.traces.list(_RECENT_TRACES))
        workflows = {each.workflow for each in recent if each.workflow and each.complete}
    if len(workflows) > 1:
        raise GoldtraceError(
            f"The suite could be for several workflows: {first_few(sorted(workflows), 10)}. "
            "Choose with --workflow NAME."
        )
    return next(iter(workflows), None)


def _recorded_workflows(suite: Suite) -> set[str]:
    if not suite.has_dataset:
        return set()
    try:
        cases = load_dataset(suite.dataset, suite.base_dir, suite.columns or None).cases
    except UnavailableError:
        raise
    except GoldtraceError:  # live traffic needs no dataset, so it may not exist yet
        return set()
    return {case.recorded.workflow for case in cases if case.recorded and case.recorded.workflow}


def as_case(trace: Trace, earlier: Sequence[Trace] = ()) -> Case:
    case = as_turn(Case(input=trace.input, recorded=trace.recording()), trace, earlier)
    case.id = trace.trace_id or case.id
    return case
