"""Deletes traces on the server, and their copies in this home's files."""

import time
from collections.abc import Callable
from typing import Any

from goldtrace.client import Client, connect
from goldtrace_replay.runs import home_files
from goldtrace_schemas.api.traces import Deletion
from goldtrace_schemas.errors import UnavailableError
from goldtrace_schemas.home import home_path

_STAGES = {
    "summaries": "Purging summaries: {:,} left.",
    "projector": "Waiting for the projector, which has {:,} to go.",
    "spans": "Purging spans: {:,} left.",
    "files": "Removing the store's old files: {:,} parts left.",
}
_PROJECTOR_PATIENCE_SECONDS = 120


def preview(request: dict[str, Any]) -> dict[str, Any]:
    with connect() as client:
        return _with_files(client.traces.delete(**request, dry_run=True))


def carry_out(request: dict[str, Any], say: Callable[[str], None]) -> dict[str, Any]:
    """Returns when the traces are off the disk."""
    with connect() as client:
        done = client.traces.delete(**request)
        if request["erase_copies"]:
            home_files.erase(home_path(), set(done.trace_ids))
        if done.trace_ids:
            _purge(client, say)
    return _with_files(done) | {"erased_copies": request["erase_copies"]}


def _purge(client: Client, say: Callable[[str], None]) -> None:
    say("Hidden. Purging from disk.")
    moved_at, last = time.monotonic(), None
    while (progress := client.traces.purge()).stage != "done":
        if progress != last:
            say(_STAGES[progress.stage].format(progress.left))
        if progress.stage != "projector":
            moved_at = time.monotonic()
        elif time.monotonic() - moved_at > _PROJECTOR_PATIENCE_SECONDS:
            raise UnavailableError(
                "The traces are hidden, but not purged until a projector has caught up. "
                "`goldtrace doctor` says why it has not, and `goldtrace traces delete --deleted` "
                "waits again."
            )
        last = progress


def _with_files(deletion: Deletion) -> dict[str, Any]:
    """Add the copies in this home's files to the reply, in the shape that `--json` prints."""
    reply = deletion.model_dump(mode="json")
    reply["copies"]["files"] = list(map(str, home_files.find(home_path(), set(deletion.trace_ids))))
    return reply
