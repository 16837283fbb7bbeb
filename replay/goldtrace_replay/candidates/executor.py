"""What every kind of candidate is run by."""

from abc import ABC, abstractmethod
from concurrent.futures import Future

from goldtrace_replay.candidates.info import CandidateInfo, CandidateUpdate
from goldtrace_schemas.attempt import Outcome
from goldtrace_schemas.case import Case


class Executor(ABC):
    def __init__(self, as_opened: CandidateInfo) -> None:
        self.as_opened = as_opened
        # Only ever appended to, and before any outcome that it bears on is given.
        self.news: list[CandidateUpdate] = []

    @property
    def description(self) -> CandidateInfo:
        return self.as_opened.after(self.news)

    @abstractmethod
    def submit(self, case: Case) -> Future[Outcome]:
        """Thread-safe, and never blocks. The future ends in an outcome, whatever the case does."""
