"""The worker's end of the socket to its parent."""

import io
import os
import pickle
import threading
from typing import IO, Any

_incoming: IO[bytes]
_descriptor: int | None = None
_sending = threading.Lock()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A span may hold an enum of the app's, which the parent must not import."""
        if isinstance(value, str | int | float):
            plain = str.__str__(value) if isinstance(value, str) else value.real
            return type(plain), (plain,)
        return NotImplemented


def connect(descriptor: int) -> None:
    global _incoming, _descriptor
    os.set_inheritable(descriptor, False)
    _incoming, _descriptor = os.fdopen(descriptor, "rb", closefd=False), descriptor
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
    return pickle.load(_incoming)


def send(message: object) -> None:
    if _descriptor is None:
        return
    pickled = io.BytesIO()
    _Pickler(pickled).dump(message)
    unsent = pickled.getbuffer()
    with _sending:
        while unsent:
            unsent = unsent[os.write(_descriptor, unsent) :]
