"""What the broker has refused, and whose doing it was."""

import mmap
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from goldtrace_replay.sandbox.client import CASE_VARIABLE, TRIAL_VARIABLE
from goldtrace_replay.sandbox.policy import write_refusal
from goldtrace_replay.sandbox.syscalls import Call


@dataclass
class Trial:
    """A call that is being tried offline. What it attempts is a finding, and no fault."""

    thread: int
    alone: bool  # Nothing else is running, so every thread works for it.
    wrote: str | None = None
    connected: str | None = None


class Origin(NamedTuple):
    thread: int | None  # of the first process inside; None in its children
    case: str | None
    trials: list[Trial]


# A thread, a case, and either the reason or a refused address, which `client.report` puts in words.
_Refusal = tuple[int | None, str | None, str, str]


class Account:
    def __init__(self, has_news: mmap.mmap) -> None:
        self.trials: dict[str, Trial] = {}
        self.first_process = 0
        self.reached_out = False
        self._refusals: dict[_Refusal, None] = {}
        self._has_news = has_news

    def signal_news(self) -> None:
        """From now on the code inside asks for a report, which most apps never need."""
        self._has_news[0] = 1

    def origin_of(self, call: Call) -> Origin:
        trials = self.trials.copy()
        process, thread = call.caller
        if process == self.first_process:
            return Origin(thread, None, _those(trials, lambda _, trial: trial.thread == thread))
        case = name = None
        with suppress(OSError):
            case, name = call.variable(CASE_VARIABLE), call.variable(TRIAL_VARIABLE)
        return Origin(None, case, _those(trials, lambda key, _: key == name))

    def refuse(self, origin: Origin, reason: str = "", address: str = "") -> None:
        self._refusals[origin.thread, origin.case, reason, address] = None
        self.signal_news()

    def refuse_connection(self, origin: Origin, address: str) -> None:
        for trial in origin.trials:
            trial.connected = trial.connected or address
        if not origin.trials:
            self.refuse(origin, address=address)

    def refuse_write(self, origin: Origin, path: str) -> None:
        for trial in origin.trials:
            trial.wrote = trial.wrote or path
        if not origin.trials:
            self.refuse(origin, write_refusal(os.path.normpath(path)))

    def take_refusals(self) -> list[_Refusal]:
        taken = list(self._refusals)
        for each in taken:
            del self._refusals[each]
        return taken


def _those(trials: dict[str, Trial], owns: Callable[[str, Trial], bool]) -> list[Trial]:
    return [trial for key, trial in trials.items() if trial.alone or owns(key, trial)]
