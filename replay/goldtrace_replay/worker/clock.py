"""Show each attempt the time at which its case was recorded.

time-machine replaces the C functions behind `time` and `datetime`, so that every way of asking is
covered. It keeps one time for the whole process, but several cases run at once. So its one
traveller is made to ask, at each reading, whose code is running.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

from goldtrace_replay.worker import cases
from goldtrace_schemas.errors import GoldtraceError

# These send or sign requests, and a service refuses a request from the past. Whatever they call,
# such as the app's own signing hook, gets the real time too.
_SENDERS = frozenset(
    "aiohttp authlib azure botocore grpc http httpcore httpcore2 httpx httpx2 jose jwt msal "  # noqa: SIM905
    "oauthlib requests ssl urllib urllib3 google.auth google.oauth2 aiobotocore".split()
)
# These measure time themselves, but also call the app back.
_MEASURERS = frozenset(
    "anthropic goldtrace logging openai opentelemetry uuid".split()  # noqa: SIM905
)

# Nanoseconds to add to the real time, in place of those of the running case.
_shift: ContextVar[int | None] = ContextVar("goldtrace_clock", default=None)
_real_time_ns = time.time_ns


def follow_cases() -> None:
    global _real_time_ns
    # time-machine imports these if they are installed, which would slow every worker's start.
    absent = [name for name in ("pytest", "dateutil.parser") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        import time_machine
    finally:
        for name in absent:
            del sys.modules[name]
    traveller = time_machine.travel(0).start()
    _real_time_ns = time_machine.escape_hatch.time.time_ns
    traveller.time_ns = _time_ns  # type: ignore[method-assign]
    if time.time() < 1e9:
        raise GoldtraceError(
            "This version of time-machine cannot give each case its recorded time. "
            "Install the version that Goldtrace requires, or add `clock: real` to the suite."
        )


@contextmanager
def set_to(seconds: float | None) -> Iterator[None]:
    """Run the block from this time on, or in real time if it is None."""
    token = _shift.set(0 if seconds is None else round(seconds * 1e9) - _real_time_ns())
    try:
        yield
    finally:
        _shift.reset(token)


def _time_ns() -> int:
    now, shift = _real_time_ns(), _shift.get()
    if shift is None and (run := _running_case()) and run.request.started_at is not None:
        # The first reading of an attempt, or of a turn, is the recorded time exactly.
        shift = run.answers.setdefault("clock", round(run.request.started_at * 1e9) - now)
    return now + shift if shift and not _needs_real_time(sys._getframe(1)) else now


def _running_case() -> cases.CaseRun | None:
    """Unlike `cases.find`, this never sends the cases apart: any idle thread may read the clock."""
    return cases.find() if cases.one_at_a_time else cases.current.get()


def _needs_real_time(caller: FrameType) -> bool:
    if str(caller.f_globals.get("__name__")).partition(".")[0] in _MEASURERS:
        return True
    frame: FrameType | None = caller
    while frame:
        package = str(frame.f_globals.get("__name__")).split(".", 2)
        if package[0] in _SENDERS or ".".join(package[:2]) in _SENDERS:
            return True
        frame = frame.f_back
    return False
