"""One audit hook for all listeners, since Python calls it for every `id()` and much else."""

import sys
from collections.abc import Callable
from typing import Any

_listeners: dict[str, list[Callable[..., None]]] = {}


def listen(listeners: dict[str, Callable[..., None]]) -> None:
    """Each is called with its event's details, and stops the operation by raising."""
    if not _listeners:
        sys.addaudithook(_dispatch)
    for event, listener in listeners.items():
        _listeners.setdefault(event, []).append(listener)


def _dispatch(event: str, details: tuple[Any, ...]) -> None:
    if event in _listeners:
        for listener in _listeners[event]:
            listener(*details)
