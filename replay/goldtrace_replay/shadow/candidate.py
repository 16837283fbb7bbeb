"""The candidate, kept open while traffic flows."""

from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack

from goldtrace_replay.candidates.executor import Executor
from goldtrace_replay.candidates.info import CandidateInfo
from goldtrace_replay.candidates.opening import open_executor
from goldtrace_replay.candidates.outcomes import recorded_calls
from goldtrace_replay.candidates.play import with_earlier_turns
from goldtrace_replay.candidates.python_candidate import Ladder
from goldtrace_replay.candidates.recorded_tools import harmless_requests
from goldtrace_replay.candidates.settings import PromptCandidate, reference_of
from goldtrace_replay.suite import Suite
from goldtrace_replay.worker.messages import NEEDS_A_CASE
from goldtrace_schemas.attempt import Outcome
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.trace import Trace

_Tool = tuple[str, str, bool]  # its name, its kind, and whether it writes


class _Waiting(Executor):
    """Holds the place of an app that cannot be imported until a trace describes its MCP servers."""

    def submit(self, case: Case) -> Future[Outcome]:
        raise GoldtraceError(NEEDS_A_CASE)


class ShadowCandidate:
    """An executor learns from its first cases which tools exist and which of them write.

    Live traffic shows them bit by bit, so it is opened again whenever a trace has a new one.
    """

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._stack = ExitStack()
        self.executor: Executor
        self._examples: dict[_Tool, Case] = {}
        try:
            self._open([])
        except GoldtraceError as error:
            if NEEDS_A_CASE not in str(error):
                raise
            self.executor = _Waiting(CandidateInfo(reference=reference_of(suite.candidate)))

    @property
    def is_waiting(self) -> bool:
        return isinstance(self.executor, _Waiting)

    def prepare(self, cases: Sequence[Case]) -> None:
        """Raises if a recording shows a tool that replay would run for real."""
        if isinstance(self._suite.candidate, PromptCandidate):
            return  # it runs none of the app's code
        shown = {
            (call.name, type(call).__name__, call.writes): case
            for case in with_earlier_turns(cases)
            for call in recorded_calls(case)
        }
        # The app may open a session as it is imported, before any case can describe the server.
        shown |= {
            (server.name, "server", False): case
            for case in cases
            for server in (case.recorded.mcp_servers if case.recorded else ())
        }
        # A marked function may have another name than the model knows, which only a trace shows.
        shown |= {
            (name, "harmless", False): case
            for case in cases
            for name in harmless_requests(filter(None, [case.recorded]))
        }
        if shown.keys() - self._examples.keys() or (cases and self.is_waiting):
            self._examples |= shown
            self.close()
            self._open([*self._examples.values(), *cases])

    def served(self, trace: Trace) -> bool:
        """Whether this is the candidate's own traffic, a comparison with which would flatter it."""
        mark = trace.rollout
        if (
            not mark
            or mark.arm != "candidate"
            or isinstance(self._suite.entry_point, PromptCandidate)
        ):
            return False
        # With no version to tell by, it is taken to be the one whose canary is running.
        may_be_ours = trace.version is not None or mark.canary is not None
        return may_be_ours and trace.version == self.executor.description.version

    def close(self) -> None:
        self._stack.close()

    def _open(self, cases: Sequence[Case]) -> None:
        suite = self._suite
        self.executor = self._stack.enter_context(
            open_executor(
                suite.candidate,
                suite,
                suite.base_dir,
                cases,
                candidate=suite.entry_point,
                # A few live traces cannot show that a result is the same for every customer.
                ladder=Ladder(shares=False),
            )
        )
