"""What every kind of candidate is run by."""

from abc import ABC, abstractmethod
from concurrent.futures import Future

from goldtrace_replay.candidates.info import CandidateInfo, CandidateUpdate
from goldtrace_replay.candidates.play import IdArgument, Play
from goldtrace_schemas.attempt import Outcome
from goldtrace_schemas.case import Case


class Executor(ABC):
    # False where no code of the app runs, so that there is no history for it to build.
    runs_the_app = False
    id_argument: IdArgument = None

    def __init__(self, as_opened: CandidateInfo) -> None:
        self.as_opened = as_opened
        # Only ever appended to, and before any outcome that it bears on is given.
        self.updates: list[CandidateUpdate] = []

    @property
    def description(self) -> CandidateInfo:
        return self.as_opened.after(self.updates)

    @abstractmethod
    def submit(self, case: Case) -> Future[Outcome]:
        """Thread-safe, and never blocks. The future ends in an outcome, whatever the case does."""

    def play(self, play: Play) -> Future[Outcome]:
        """Like `submit`, for the turns of a conversation, all in one instance of the app.

        The future ends in the outcome of the last turn that ran, which `play.outcomes` takes.
        Every executor that runs the app implements this.
        """
        raise NotImplementedError
