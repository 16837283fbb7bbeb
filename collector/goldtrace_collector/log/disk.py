"""Room on the home's disk, and a reserve of it for rolling back and deleting."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from goldtrace_schemas.errors import UnavailableError

# Spans and content stop this far short of a full disk, so that the projector can drain the log.
SPARE_BYTES = 32 * 2**20
# Another program may use up that room too. A file holds this much back from it.
_RESERVE_BYTES = 16 * 2**20
_RESERVE_FILE = "reserve"


def require_room(home: Path) -> None:
    if _is_full(home):
        raise UnavailableError(
            f"The disk that holds {home} is full. Traces and other new content are refused until "
            "you free some space. Rolling back and deleting still work."
        )


def draw_on_reserve(home: Path) -> None:
    """Make room for a write that must not wait, if the disk is full."""
    if _is_full(home):
        (home / _RESERVE_FILE).unlink(missing_ok=True)


def keep_reserve(home: Path) -> None:
    """Set the reserve aside, if it is not there and the disk has plenty of room."""
    file = home / _RESERVE_FILE
    with suppress(FileNotFoundError):
        if file.stat().st_size == _RESERVE_BYTES:
            return
    if shutil.disk_usage(home).free > SPARE_BYTES + 2 * _RESERVE_BYTES:
        # A file system that compresses would set nothing aside for zeros.
        file.write_bytes(os.urandom(2**20) * (_RESERVE_BYTES // 2**20))


def _is_full(home: Path) -> bool:
    return shutil.disk_usage(home).free < SPARE_BYTES
