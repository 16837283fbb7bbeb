"""Runs on the server, where people can see them and a canary can rely on them."""

import os
from importlib.util import find_spec
from pathlib import Path

from goldtrace_replay.runs import run_store
from goldtrace_schemas.errors import GoldtraceError, NotFoundError
from goldtrace_schemas.home import LOG_FILE, SERVER_URL_FILE, home_path
from goldtrace_schemas.run import Run, RunListing


def _is_served() -> bool:
    if not (os.environ.get("GOLDTRACE_URL") or (home_path() / SERVER_URL_FILE).exists()):
        return False
    # The HTTP client is imported this late because it would slow the start of every replay.
    from goldtrace.client.discovery import server_url

    return server_url() is not None


def _has_log() -> bool:
    """A server that is not running may have been sent runs, or been restored with them."""
    is_kept = os.environ.get("GOLDTRACE_KAFKA") or (home_path() / LOG_FILE).exists()
    return bool(is_kept and find_spec("chdb"))


def push_run(run: Run) -> None:
    from goldtrace.client import connect

    with connect() as client:
        client.runs.push(run)


def push_if_served(run: Run) -> str | None:
    """Returns what to tell the user if the push failed, which never changes the verdict."""
    try:
        if _is_served():
            push_run(run)
    except GoldtraceError as error:
        return f"The run is stored here but not on the server: {error}"
    return None


def all_runs(limit: int) -> list[RunListing]:
    """This home's runs and the server's, newest first."""
    from goldtrace.client import connect

    listings = {run.id: run.listing() for run in run_store.list_runs(limit)}
    if _has_log() or _is_served():
        with connect() as client:
            listings |= {each.id: each for each in client.runs.list(limit)}
    return sorted(listings.values(), key=lambda each: each.started_at, reverse=True)[:limit]


def find_run(reference: str) -> Run:
    """By a file's path, an id, the start of one or `latest`: in this home, else on the server."""
    from goldtrace.client import connect

    if reference.endswith(".json"):
        return run_store.read_run(Path(reference))
    try:
        return run_store.load_run(reference)
    except NotFoundError:
        if not (_has_log() or _is_served()):
            raise
    with connect() as client:
        return client.runs.get(reference)
