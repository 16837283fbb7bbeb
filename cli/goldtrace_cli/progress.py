"""How a run shows its progress: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from goldtrace_cli.main import INTERRUPTED
from goldtrace_cli.output import console, note
from goldtrace_replay.progress import Progress

_SECONDS_BETWEEN_LINES = 15


class LineProgress(Progress):
    """For a log, where a bar cannot be redrawn."""

    def __init__(self) -> None:
        self.total = self.done = 0
        self._last_line = time.monotonic()

    def say(self, message: str) -> None:
        note(message)

    def expect(self, attempts: int) -> None:
        self.total += attempts

    def advance(self) -> None:
        self.done += 1
        if time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            note(self.line())

    def line(self) -> str:
        return f"{self.done:,} of {self.total:,} done."


class _Bar(LineProgress):
    def __init__(self) -> None:
        from rich import progress

        super().__init__()
        self.bar = progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self.bar.add_task("", total=None)

    def say(self, message: str) -> None:
        self.bar.console.print(message, soft_wrap=True)

    def expect(self, attempts: int) -> None:
        super().expect(attempts)
        self.bar.update(self._task, total=self.total)

    def advance(self) -> None:
        self.bar.advance(self._task)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    try:
        if sys.stderr.isatty():
            progress = _Bar()
            with progress.bar:
                yield progress
        else:
            yield LineProgress()
    except KeyboardInterrupt:
        note("Interrupted. The finished runs are kept: add --resume to carry on.")
        sys.exit(INTERRUPTED)
