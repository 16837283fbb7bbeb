"""What the commands that run a suite share: their options, and the progress bar."""

import gc
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

from goldtrace_cli.output import console, note
from goldtrace_replay.progress import Progress

INTERRUPTED = 130

_SECONDS_BETWEEN_LINES = 15
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000

Command = TypeVar("Command", bound=Callable[..., Any])


def setting(flag: str, *names: str, **details: Any) -> Callable[[Command], Command]:
    variable = "GOLDTRACE_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_envvar=True, **details)


def suite_option(command: Command) -> Command:
    return setting(
        "--suite",
        "suite_path",
        type=click.Path(path_type=Path),
        default="goldtrace.yaml",
        show_default=True,
        help="The suite's file.",
    )(command)


def suite_options(command: Command) -> Command:
    """All but --suite and --resume replace the suite's key of the same name."""
    options: list[Callable[[Command], Command]] = [
        suite_option,
        setting("--candidate", help="The version to run: module:function or git:REF."),
        setting("--dataset", help="A file of cases, or a stored name[@version]."),
        setting("--concurrency", type=int, help="Cases in flight at once."),
        setting("--timeout", type=float, help="Seconds that one case may take."),
        setting("--repeats", type=int, help="Runs of each case."),
        setting("--max-cost", type=float, help="Stop after this many US dollars."),
        setting("--resume", is_flag=True, help="Keep the finished runs of an interrupted one."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


class LineProgress(Progress):
    """For a log, where a bar cannot be redrawn."""

    def __init__(self) -> None:
        self.total = self.done = 0
        self._last_line = time.monotonic()

    def say(self, message: str) -> None:
        note(message)

    def expect(self, draws: int) -> None:
        self.total += draws

    def advance(self) -> None:
        self.done += 1
        if time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            note(f"{self.done:,} of {self.total:,} done.")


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

    def expect(self, draws: int) -> None:
        super().expect(draws)
        self.bar.update(self._task, total=self.total)

    def advance(self) -> None:
        self.bar.advance(self._task)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    # A run keeps every draw, so the collector's default pace would scan them again and again.
    thresholds = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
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
    finally:
        gc.set_threshold(*thresholds)
