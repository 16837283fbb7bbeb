"""What the collector last said of a rollout. A background thread asks; requests only read."""

import atexit
import hashlib
import os
import threading
import time
import weakref
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import quote

from goldtrace import _setup
from goldtrace._spans import warn_once
from goldtrace_schemas.home import home_path, make_home
from goldtrace_schemas.retrying import Backoff

if TYPE_CHECKING:
    from goldtrace._transport import Collector

REFRESH_SECONDS = 2.0
# Nobody is watching a canary whose collector has been silent this long.
SILENCE_SECONDS = 30.0

_FIRST_REFRESH_SECONDS = 0.02
_EXIT_SECONDS = 0.5


@dataclass(frozen=True)
class Routing:
    share: float = 0.0
    canary: str | None = None  # set while one is running
    heard_at: float = 0.0


class RolloutState:
    def __init__(self, name: str, workflow: str, version: str) -> None:
        self._name = name
        self._workflow = workflow
        self._version = version
        # The file is there while the candidate is promoted, which outlasts outages and restarts.
        digest = hashlib.sha256(f"{name}\n{version}".encode()).hexdigest()[:16]
        self._promotion = home_path() / "promoted" / digest
        self._routing = Routing(share=1.0 if os.path.exists(self._promotion) else 0.0)  # noqa: PTH110
        self._destination: Collector | None = None
        self._collector: Collector | None = None
        _living.add(self)
        self.start()

    def start(self) -> None:
        self._destination = None
        self.refreshing = threading.Lock()
        watched = weakref.ref(self)
        threading.Thread(target=_keep_fresh, args=(watched,), name=_THREAD, daemon=True).start()

    def current(self) -> Routing:
        routing = self._routing
        if routing.canary and time.monotonic() - routing.heard_at > SILENCE_SECONDS:
            return Routing()
        return routing

    def refresh(self) -> None:
        """Asks nobody until `init` has named a collector."""
        if (destination := _setup.destination()) is None:
            return
        if self._collector is None or destination is not self._destination:
            self._collector, self._destination = destination.for_another_thread(), destination
        path = f"/api/v1/rollouts/{quote(self._name, safe='')}"
        candidate = {"workflow": self._workflow, "version": self._version}
        reply = self._collector.ask(path, candidate, REFRESH_SECONDS)
        canary = str(reply["canary"]) if reply["state"] == "running" else None
        self._routing = Routing(float(reply["share"]), canary, time.monotonic())
        self._remember(promoted=reply["state"] == "promoted")

    def _remember(self, promoted: bool) -> None:
        try:
            if promoted and not self._promotion.exists():
                make_home(self._promotion.parents[1])
                self._promotion.parent.mkdir(exist_ok=True)
                self._promotion.write_text(f"{self._name}\n{self._version}\n", encoding="utf-8")
            elif not promoted and self._promotion.exists():
                self._promotion.unlink(missing_ok=True)
        except OSError as fault:
            warn_once("Goldtrace cannot keep a promotion; make GOLDTRACE_HOME writable: %s", fault)


_THREAD = "goldtrace-rollout"
_living: "weakref.WeakSet[RolloutState]" = weakref.WeakSet()


def _keep_fresh(watched: "weakref.ref[RolloutState]") -> None:
    pauses = Backoff(_FIRST_REFRESH_SECONDS, REFRESH_SECONDS)
    while state := watched():
        try:
            with state.refreshing:
                state.refresh()
        except Exception as fault:
            warn_once("Goldtrace could not refresh a rollout: %s", fault)
        del state
        time.sleep(pauses.next())


@atexit.register
def _stop_refreshing() -> None:
    """A thread that is setting up TLS as the process exits, as to a proxy, can crash it."""
    deadline = time.monotonic() + _EXIT_SECONDS
    for state in list(_living):
        state.refreshing.acquire(timeout=max(deadline - time.monotonic(), 0))


def _restart_after_fork() -> None:
    for state in list(_living):
        state.start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_after_fork)
