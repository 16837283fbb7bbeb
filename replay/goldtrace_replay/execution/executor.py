"""What every kind of candidate is run by."""

from abc import ABC, abstractmethod
from concurrent.futures import Future

from goldtrace_replay.execution.description import Description, News
from goldtrace_schemas.case import Case
from goldtrace_schemas.draw import Outcome


class Executor(ABC):
    def __init__(self, as_opened: Description) -> None:
        self.as_opened = as_opened
        # Only ever appended to, and before any outcome that it bears on is given.
        self.news: list[News] = []

    @property
    def description(self) -> Description:
        return self.as_opened.after(self.news)

    @abstractmethod
    def submit(self, case: Case) -> Future[Outcome]:
        """Thread-safe, and never blocks. The future ends in an outcome, whatever the case does."""
