"""The embedded log and store allow one process at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from goldtrace_schemas.errors import GoldtraceError, UnavailableError
from goldtrace_schemas.home import SERVER_URL_FILE, make_home


class HomeHeldError(UnavailableError):
    pass


def announced_url(home: Path) -> str | None:
    try:
        return (home / SERVER_URL_FILE).read_text().strip()
    except OSError:
        return None


@contextmanager
def hold_home(home: Path, wait_seconds: float) -> Iterator[None]:
    lock = FileLock(home / "lock", thread_local=False)
    try:
        make_home(home)
        lock.acquire(timeout=wait_seconds)
    except Timeout as error:
        url = announced_url(home)
        holder = f"the server at {url}" if url else "another Goldtrace process"
        raise HomeHeldError(
            f"{home} is held by {holder}. Stop it, wait for it, or set another GOLDTRACE_HOME."
        ) from error
    except OSError as error:
        raise GoldtraceError(
            f"{home} cannot be used as the home: {error.strerror}. "
            "Set GOLDTRACE_HOME to a folder that you can write to."
        ) from error
    try:
        # Only a server that was killed leaves this behind.
        (home / SERVER_URL_FILE).unlink(missing_ok=True)
        yield
    finally:
        lock.release()
