"""Copies of traces in the files that replay keeps in a home. This needs no server extra."""

import logging
from collections.abc import Set
from pathlib import Path

from goldtrace_replay.files import write_json
from goldtrace_replay.runs import run_store
from goldtrace_replay.runs.erasure import mentions, with_erased
from goldtrace_schemas.errors import GoldtraceError

logger = logging.getLogger(__name__)

# These do not say which trace an entry came from, and only save money, so they go whole.
_CACHES = ("journals", "judge-cache")


def find(home: Path, trace_ids: Set[str]) -> list[Path]:
    """The run files that hold one of the traces, and the caches that might quote one."""
    if not trace_ids:
        return []
    return [*_runs(home, trace_ids), *(home / name for name in _CACHES if _files(home / name))]


def erase(home: Path, trace_ids: Set[str]) -> None:
    """A file that cannot be changed is reported and left, so `find` still names it."""
    for path in find(home, trace_ids):
        try:
            if path.is_dir():
                for file in _files(path):
                    file.unlink(missing_ok=True)
            elif path.name.startswith("."):
                path.unlink(missing_ok=True)  # half written, by a replay that was killed
            else:
                run = with_erased(run_store.read_run(path), trace_ids)
                # It names no trace, so it must go first. Listings fall back on the run itself.
                (path.parent / "summaries" / path.name).unlink(missing_ok=True)
                write_json(path, run_store.stored_json(run))
        except (GoldtraceError, OSError) as error:
            logger.warning("%s was not erased; delete it by hand. %s", path, error)


def _runs(home: Path, trace_ids: Set[str]) -> list[Path]:
    found = []
    for path in sorted((home / "runs").glob("*.json*")):
        try:
            if mentions(path.read_bytes(), trace_ids):
                found.append(path)
        except FileNotFoundError:
            continue  # a draft that has just been renamed
        except OSError as error:
            logger.warning("%s could not be searched: %s.", path, error.strerror)
    return found


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]
