"""Try a piece of the app's code with no connection given, and see what it attempts."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from goldtrace_replay.sandbox import client
from goldtrace_replay.worker import cases

_numbers = itertools.count()


@dataclass
class Effects:
    """The first effect of each kind, in words fit for a report. None means that there was none."""

    wrote: str | None = None  # a path
    connected: str | None = None  # an address, which was refused
    name: str = field(default_factory=lambda: f"{os.getpid()}-{next(_numbers)}", compare=False)


current: ContextVar[Effects | None] = ContextVar("goldtrace_trial", default=None)


@contextmanager
def offline() -> Iterator[Effects]:
    """Run the block with every connection refused, even to a model or an allowed host.

    Read the effects after the block has ended, whether or not it raised. Neither kind is a fault of
    the attempt. A refused connection raises an OSError in the code that tried it, and a write goes
    to a copy. The block may await, and it covers the tasks and pool jobs that it starts.

    C code is seen on this thread and in its children, and on every thread if no case is running.
    """
    effects = Effects()
    client.begin_trial(effects.name, alone=not cases.running)
    token = current.set(effects)
    try:
        yield effects
    finally:
        current.reset(token)
        wrote, connected = client.end_trial(effects.name)
        effects.wrote, effects.connected = effects.wrote or wrote, effects.connected or connected
