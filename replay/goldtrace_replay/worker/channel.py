"""The worker's end of the socket to its parent."""

import os
import threading
from typing import IO, Any

from goldtrace_replay.worker import encoding

_incoming: IO[bytes]
_descriptor: int | None = None
_sending = threading.Lock()


def connect(descriptor: int) -> None:
    global _incoming, _descriptor
    os.set_inheritable(descriptor, False)
    _incoming, _descriptor = os.fdopen(descriptor, "rb", closefd=False), descriptor


def keep_from_children() -> None:
    os.register_at_fork(after_in_child=_disconnect)


def _disconnect() -> None:
    """A child that kept the socket open would hide the worker's death."""
    global _descriptor
    if _descriptor is not None:
        os.close(_descriptor)
        _descriptor = None


def connected() -> bool:
    """False in a process that the candidate started."""
    return _descriptor is not None


def receive() -> Any:
    if not (line := _incoming.readline()):
        raise EOFError
    return encoding.decode(line)


def send(message: object) -> None:
    if _descriptor is None:
        return
    unsent = memoryview(encoding.encode(message))
    with _sending:
        while unsent:
            unsent = unsent[os.write(_descriptor, unsent) :]
