"""How long to wait before trying again. Every retry loop takes its pauses from here."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress


class Backoff:
    """Pauses that double from `first` up to `longest`, in seconds."""

    def __init__(self, first: float, longest: float) -> None:
        self._first = self._next = first
        self._longest = longest

    def next(self) -> float:
        pause, self._next = self._next, min(self._next * 2, self._longest)
        return pause

    def reset(self) -> None:
        self._next = self._first


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a reply's headers ask for, as a number or a date, if they do."""
    from email.utils import parsedate_to_datetime

    named = {name.lower(): value for name, value in headers.items()}
    readings: list[Callable[[], float]] = [
        lambda: float(named["retry-after-ms"]) / 1000,
        lambda: float(named["retry-after"]),
        lambda: parsedate_to_datetime(named["retry-after"]).timestamp() - time.time(),
    ]
    for read in readings:
        with suppress(KeyError, ValueError):
            if (seconds := read()) >= 0:
                return seconds
    return None
