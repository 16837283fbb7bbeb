"""A shadow's calls to the collector, which wait out an outage."""

import time
from collections.abc import Callable
from typing import TypeVar

from goldtrace.client import Client, connect
from goldtrace.client.discovery import server_url
from goldtrace_replay.progress import Progress
from goldtrace_replay.shadow.state import State
from goldtrace_schemas.errors import UnavailableError
from goldtrace_schemas.retrying import Backoff

POLL_SECONDS = 1.0

_LONGEST_PAUSE_SECONDS = 8
_FLAGS_AT_ONCE = 1000
_LONGEST_REASON = 1000

T = TypeVar("T")


class TraceFeed:
    def __init__(self, progress: Progress, patience: float) -> None:
        self._progress = progress
        self._patience = patience
        # Opening the home in this process would lock out a server that is about to start again.
        self.needs_server = server_url() is not None

    def wait_for(self, action: Callable[[], T]) -> T:
        began, failures = time.monotonic(), 0
        pauses = Backoff(POLL_SECONDS, _LONGEST_PAUSE_SECONDS)
        while True:
            try:
                if self.needs_server and server_url() is None:
                    raise UnavailableError("No server is running. Start `goldtrace serve`.")
                result = action()
            except UnavailableError as error:
                if time.monotonic() - began >= self._patience:
                    raise
                if not failures:
                    self._progress.say(f"Waiting for the collector; nothing is lost. {error}")
                time.sleep(pauses.next())
                failures += 1
            else:
                if failures:
                    self._progress.say("The collector is answering.")
                return result

    def call(self, request: Callable[[Client], T]) -> T:
        def connected() -> T:
            with connect() as client:
                return request(client)

        return self.wait_for(connected)

    def stop_waiting(self) -> None:
        """From now on, an outage is raised."""
        self._patience = 0


def send_findings(client: Client, state: State, details: dict[str, str]) -> None:
    """`details` may quote users' content, so they are not stored: a restart sends none."""
    while unsent := state.unsent(_FLAGS_AT_ONCE):
        if failed := [trace_id for trace_id, _, failed_check in unsent if failed_check]:
            client.canaries.report_failed_checks(failed)
        client.queue.flag(
            {trace_id: _reason(phrase, details.get(trace_id)) for trace_id, phrase, _ in unsent}
        )
        state.mark_sent([trace_id for trace_id, _, _ in unsent])
    details.clear()


def _reason(phrase: str, detail: str | None) -> str:
    text = f"{phrase}: {detail}" if detail else phrase
    return text.encode(errors="replace").decode()[:_LONGEST_REASON]
