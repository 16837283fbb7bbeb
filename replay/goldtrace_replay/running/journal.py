"""Outcomes written down as they finish, so that an interrupted run is not paid for twice."""

import json
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from goldtrace_replay.candidates.info import CandidateUpdate
from goldtrace_schemas.attempt import Arm, Outcome
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.home import home_path, make_home

# Part of every journal's key, so that no release reads another format's.
JOURNAL_FORMAT = 1

_KEPT_SECONDS = 14 * 24 * 3600

AttemptKey = tuple[str, Arm, int]


class Journal:
    """`key` stands for all that the outcomes depend on. Runs with another key never meet."""

    def __init__(self, key: str, run_id: str, *, resume: bool) -> None:
        folder = home_path() / "journals"
        self.path = folder / f"{key}.{run_id}.jsonl"
        # Both are the interrupted run's, and take in nothing that is added.
        self.finished: dict[AttemptKey, Outcome] = {}
        self.updates: defaultdict[Arm, list[CandidateUpdate]] = defaultdict(list)
        try:
            make_home(home_path())
            folder.mkdir(exist_ok=True)
            _remove_stale(folder)
            earlier = sorted(folder.glob(f"{key}.*.jsonl")) if resume else []
            if earlier:
                self._read(earlier[-1])
                earlier[-1].replace(self.path)
            self._file = self.path.open("ab", buffering=0)
        except OSError as error:
            raise GoldtraceError(
                f"Cannot keep runs in {home_path()}: {error.strerror}. "
                "Set GOLDTRACE_HOME to a folder that you can write to."
            ) from error

    def add(self, key: AttemptKey, outcome: Outcome) -> None:
        self._write([*key, outcome.model_dump(mode="json", exclude_defaults=True)])

    def add_update(self, arm: Arm, update: CandidateUpdate) -> None:
        self._write([arm, update.model_dump(mode="json")])

    def _read(self, path: Path) -> None:
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):  # cut short: that attempt is made again
                match json.loads(line):
                    case [case_id, arm, index, outcome]:
                        self.finished[case_id, arm, index] = Outcome.model_validate(outcome)
                    case [arm, update]:
                        self.updates[arm].append(CandidateUpdate.model_validate(update))

    def _write(self, entry: list[object]) -> None:
        try:
            # The line break comes first, to end any line that a crash cut short.
            self._file.write(b"\n" + json.dumps(entry).encode())
        except OSError as error:
            raise GoldtraceError(
                f"Cannot write {self.path}: {error.strerror}. Make room, then use --resume."
            ) from error

    def forget(self) -> None:
        self.finished = {}
        self.updates.clear()
        self._file.truncate(0)

    def close(self) -> None:
        self._file.close()

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


def _remove_stale(folder: Path) -> None:
    for path in folder.glob("*.jsonl"):
        try:
            if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                path.unlink()
        except FileNotFoundError:
            continue  # another run has just finished with it
