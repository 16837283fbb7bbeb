"""Sending a run to the server, where people can see it and a canary can rely on it."""

import os

from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.home import SERVER_URL_FILE, home_path
from goldtrace_schemas.run import Run


def push_run(run: Run) -> None:
    from goldtrace._api import connect  # the HTTP client would slow every replay's start

    with connect() as api:
        api.request(
            "POST",
            "/api/v1/runs",
            content=run.model_dump_json(),
            headers={"Content-Type": "application/json"},
        )


def push_if_served(run: Run) -> str | None:
    """Pushes if a server is configured or running. A failure never changes the verdict.

    Returns what to tell the user when the push failed.
    """
    if not (os.environ.get("GOLDTRACE_URL") or (home_path() / SERVER_URL_FILE).exists()):
        return None
    try:
        push_run(run)
    except GoldtraceError as error:
        return f"The run is stored here but not on the server: {error}"
    return None
