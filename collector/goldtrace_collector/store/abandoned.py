"""What interrupted work leaves in a home. It may hold text that has since been erased.

A server writes a backup into its home, and the command that asked for it moves it out at once. So
a backup that is still there, or the draft of one, belongs to nobody.
"""

import logging
import re
import shutil
import threading
from pathlib import Path

logger = logging.getLogger(__name__)

SCRATCH_FOLDER = "scratch"
# The server holds it while it writes a backup into its home.
writing = threading.Lock()

_UNFETCHED = re.compile(r"backup-[0-9a-f]{12}\.avro")


def remove_abandoned(home: Path) -> None:
    """Call it on taking the home, when no other work can be under way."""
    for file in (home / SCRATCH_FOLDER).glob("*"):
        shutil.rmtree(file) if file.is_dir() else file.unlink()
    _remove_drafts(home)


def _remove_drafts(home: Path) -> None:
    for draft in home.glob(".backup-*/"):
        shutil.rmtree(draft, ignore_errors=True)


def remove_backups(home: Path) -> bool:
    """Return False if a backup is being written, which may hold the text too.

    A server calls it as it starts, and so does a purge. Other commands may be restoring the file.
    """
    if not writing.acquire(blocking=False):
        return False
    try:
        _remove_drafts(home)
        for file in home.glob("backup-*.avro"):
            if _UNFETCHED.fullmatch(file.name):
                logger.warning("Removing %s, a backup that was never fetched.", file)
                file.unlink(missing_ok=True)
    finally:
        writing.release()
    return True
