"""Runs as files under the home. It takes no server and no database."""

import secrets
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from goldtrace_replay.files import read_versioned, write_json
from goldtrace_schemas.errors import GoldtraceError, NotFoundError
from goldtrace_schemas.home import home_path
from goldtrace_schemas.run import RUN_FORMAT, Run
from goldtrace_schemas.sharing import SHARED_KEY, SharedWriter

LATEST = "latest"
BULK = ("dataset_cases", "draws")
REMEDY = "`goldtrace replay` makes a new one."


def new_run_id(started_at: datetime) -> str:
    """Ids sort by time."""
    return f"{started_at:%Y%m%d-%H%M%S}-{started_at.microsecond:05x}{secrets.token_hex(2)}"


def run_path(run_id: str) -> Path:
    return home_path() / "runs" / f"{run_id}.json"


def _summary_path(run_id: str) -> Path:
    return home_path() / "runs" / "summaries" / f"{run_id}.json"


def run_to_json(run: Run, *, full: bool = True) -> dict[str, Any]:
    """The run as commands print it. Unless `full`, without the attempts and the dataset's cases."""
    value = run.model_dump(mode="json", exclude=set(BULK))
    if full:
        value |= run.model_dump(mode="json", include=set(BULK), exclude_defaults=True)
    return value


def stored_json(run: Run) -> dict[str, Any]:
    """The run as it is stored and sent, with each message once."""
    value, writer = run_to_json(run, full=False), SharedWriter(Run)
    # One at a time, because a dump spells out every repeat before the writer drops it.
    for name in BULK:
        value[name] = [writer.dump(each, mode="json") for each in getattr(run, name)]
    return value | writer.shared() | {"format": RUN_FORMAT}


def save_run(run: Run) -> Path:
    stored = stored_json(run)
    write_json(run_path(run.id), stored)
    summary = {key: value for key, value in stored.items() if key not in (*BULK, SHARED_KEY)}
    write_json(_summary_path(run.id), summary | {"format": run.format})
    return run_path(run.id)


def read_run(path: Path) -> Run:
    return read_versioned(path, Run, "run", REMEDY)


def run_files(home: Path) -> list[Path]:
    """Newest first."""
    return sorted((home / "runs").glob("*.json"), reverse=True)


def list_runs(limit: int | None = None) -> list[Run]:
    """Newest first. Their attempts and dataset cases may be left out."""
    return [
        read_run(summary if (summary := _summary_path(path.stem)).exists() else path)
        for path in run_files(home_path())[:limit]
    ]


def find_run_id(reference: str, newest_first: Sequence[str]) -> str:
    """`reference` is an id, the start of an id, or `latest`."""
    if reference in newest_first:
        return reference
    matches = [run_id for run_id in newest_first if run_id.startswith(reference)]
    if reference == LATEST:
        matches = list(newest_first[:1])
    if not matches:
        raise NotFoundError(
            f"There is no run {reference!r}. `goldtrace runs list` shows the stored runs, "
            "and `goldtrace replay` makes one."
        )
    if len(matches) > 1:
        raise GoldtraceError(
            f"{len(matches)} runs start with {reference!r}, such as {matches[0]} and "
            f"{matches[1]}. Give more of the id."
        )
    return matches[0]


def load_run(reference: str) -> Run:
    stored = [path.stem for path in run_files(home_path())]
    return read_run(run_path(find_run_id(reference, stored)))
