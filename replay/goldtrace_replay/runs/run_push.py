"""Runs on the server, where people can see them and a canary can rely on them."""

import json
import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from goldtrace_replay.runs import run_store
from goldtrace_schemas.errors import GoldtraceError, NotFoundError, refuse_newer
from goldtrace_schemas.home import LOG_FILE, SERVER_URL_FILE, home_path
from goldtrace_schemas.run import RUN_FORMAT, Run, RunListing

if TYPE_CHECKING:
    from goldtrace.client import Api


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

    body = json.dumps(run_store.stored_json(run))
    with connect() as api:
        api.request(
            "POST", "/api/v1/runs", content=body, headers={"Content-Type": "application/json"}
        )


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
        with connect() as api:
            served = api.get("/runs", limit=limit)["runs"]
        listings |= {each["id"]: RunListing.model_validate(each, extra="ignore") for each in served}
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
    with connect() as api:
        return fetch_run(api, reference)


def fetch_run(api: "Api", reference: str) -> Run:
    value = api.get(f"/runs/{quote(reference, safe='')}")
    refuse_newer(f"The server's run {reference}", value["format"], RUN_FORMAT)
    return Run.model_validate(value)
