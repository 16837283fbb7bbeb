"""Outcomes written down as they finish, so that an interrupted run is not paid for twice."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from goldtrace_schemas.draw import Arm, Outcome
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.home import home_path

# Part of every journal's key, so that no release reads another format's.
JOURNAL_FORMAT = 1

_KEPT_SECONDS = 14 * 24 * 3600

DrawKey = tuple[str, Arm, int]


class Journal:
    """`key` stands for all that the outcomes depend on. Runs with another key never meet."""

    def __init__(self, key: str, run_id: str, *, resume: bool) -> None:
        folder = home_path() / "journals"
        self.path = folder / f"{key}.{run_id}.jsonl"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            _remove_stale(folder)
            earlier = sorted(folder.glob(f"{key}.*.jsonl")) if resume else []
            self.finished = dict(_entries(earlier[-1])) if earlier else {}
            if earlier:
                earlier[-1].replace(self.path)
            self._file = self.path.open("ab", buffering=0)
        except OSError as error:
            raise GoldtraceError(
                f"Cannot keep runs in {home_path()}: {error.strerror}. "
                "Set GOLDTRACE_HOME to a folder that you can write to."
            ) from error

    def add(self, key: DrawKey, outcome: Outcome) -> None:
        entry = [*key, outcome.model_dump(mode="json")]
        try:
            # The line break comes first, to end any line that a crash cut short.
            self._file.write(b"\n" + json.dumps(entry).encode())
        except OSError as error:
            raise GoldtraceError(
                f"Cannot write {self.path}: {error.strerror}. Make room, then use --resume."
            ) from error

    def forget(self) -> None:
        self.finished = {}
        self._file.truncate(0)

    def close(self) -> None:
        self._file.close()

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


def _entries(path: Path) -> Iterator[tuple[DrawKey, Outcome]]:
    for line in path.read_bytes().splitlines():
        try:
            case_id, arm, index, outcome = json.loads(line)
            yield (case_id, arm, index), Outcome.model_validate(outcome)
        except (ValueError, TypeError):
            continue  # cut short: that draw is made again


def _remove_stale(folder: Path) -> None:
    for path in folder.glob("*.jsonl"):
        try:
            if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                path.unlink()
        except FileNotFoundError:
            continue  # another run has just finished with it
