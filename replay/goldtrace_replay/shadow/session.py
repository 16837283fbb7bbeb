"""Starting a shadow, or finding where it stopped."""

import math
import os
from contextlib import ExitStack, closing
from pathlib import Path

from goldtrace_replay.progress import Progress
from goldtrace_replay.shadow.candidate import ShadowCandidate
from goldtrace_replay.shadow.collector import TraceFeed
from goldtrace_replay.shadow.comparing import Comparer
from goldtrace_replay.shadow.follower import Follower, Options
from goldtrace_replay.shadow.state import Standing, State, open_state
from goldtrace_replay.shadow.tally import Summary
from goldtrace_replay.suite import Suite
from goldtrace_replay.traffic import workflow_of
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.home import home_path

# A job that is meant to end must not wait for the collector for ever.
_PATIENCE_SECONDS_ONCE = 60


def shadow(suite: Suite, suite_path: Path, options: Options, progress: Progress) -> Summary:
    """Ctrl-C ends it like any other stop, with the summary so far."""
    comparer = Comparer(suite)
    replays = suite.has_candidate and not options.no_candidate
    if not (replays or comparer.checks):
        raise GoldtraceError(
            "With no candidate, and no evaluator that works without an expected answer, there is "
            "nothing to check. Give --candidate, or add an evaluator such as json_schema or judge."
        )
    collector = TraceFeed(progress, _PATIENCE_SECONDS_ONCE if options.once else math.inf)
    folder = _folder_of(suite_path, suite.model_dump(include={"candidate"}) if replays else None)
    with ExitStack() as stack:
        workflow = options.workflow or _followed_before(folder) or _find_workflow(suite, collector)
        state = stack.enter_context(open_state(folder / f"{fingerprint(workflow)}.sqlite"))
        state.standing.workflow = workflow
        candidate = stack.enter_context(closing(ShadowCandidate(suite))) if replays else None
        _position(state, options, progress)
        return Follower(suite, options, comparer, candidate, state, collector, progress).follow()


def _folder_of(suite_path: Path, candidate: object) -> Path:
    """A project that is moved along with its home keeps its shadows."""
    home = home_path()
    identity = [os.path.relpath(suite_path, home), candidate, os.environ.get("GOLDTRACE_PROJECT")]
    return home / "shadows" / fingerprint(identity)


def _followed_before(folder: Path) -> str | None:
    """A shadow keeps its workflow when others appear in the traffic."""
    earlier = list(folder.glob("*.sqlite"))
    if len(earlier) != 1:
        return None
    with open_state(earlier[0]) as state:
        return state.standing.workflow


def _find_workflow(suite: Suite, collector: TraceFeed) -> str:
    if workflow := collector.wait_for(lambda: workflow_of(suite)):
        return workflow
    raise GoldtraceError(
        "No trace has arrived yet to tell which workflow the suite is for. "
        "Name it with --workflow NAME."
    )


def _position(state: State, options: Options, progress: Progress) -> None:
    if options.restart:
        state.standing = Standing(workflow=state.standing.workflow)
        state.forget_results(pending_too=True)
    state.retry_faults()  # a model that was down, or a missing `allow_hosts`, may be mended
    standing = state.standing
    if standing.cursor:
        progress.say("Resuming where this shadow stopped; --restart begins afresh.")
    elif options.once and not options.since:
        progress.say("A new shadow starts from now; add --since 1d to take in earlier traffic.")
    if options.since:
        since_ns = min(max(0, int(options.since.timestamp() * 1e9)), 2**63 - 1)
        # Going back is safe, as the traces that were counted are known.
        if standing.since_ns is None or since_ns < standing.since_ns:
            standing.since_ns, standing.cursor = since_ns, None
