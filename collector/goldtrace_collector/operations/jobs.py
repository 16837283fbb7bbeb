"""Work that a server in the projector role does in the background, each job on its own thread."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass

from goldtrace_collector.canaries.watcher import watch_canaries
from goldtrace_collector.canaries.webhook import call_webhook
from goldtrace_collector.deletion.upkeep import purge_deleted, purge_expired
from goldtrace_collector.log.base import DamagedError
from goldtrace_collector.log.disk import keep_reserve
from goldtrace_collector.log.sqlite import SqliteLog
from goldtrace_collector.runs.stored_runs import adopt_local_runs
from goldtrace_collector.services import Services
from goldtrace_collector.store.summaries import refresh_outdated
from goldtrace_schemas.errors import GoldtraceError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """Several servers may run the same job at once, and any run may be cut short."""

    name: str
    every_seconds: float
    # Does a few seconds of work at most. True asks to be called again at once.
    step: Callable[[Services], bool | None]

    def run(self, services: Services, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                if self.step(services):
                    continue
            except Exception as error:
                expected = isinstance(error, GoldtraceError)
                logger.error("The job %s failed: %s", self.name, error, exc_info=not expected)
            stopping.wait(self.every_seconds)


def _keep_reserve(services: Services) -> None:
    if not services.settings.kafka:
        keep_reserve(services.settings.home)


def _verify_log(services: Services) -> None:
    if isinstance(services.log, SqliteLog):
        try:
            services.log.verify()
        except DamagedError as error:
            services.damage["log"] = str(error)
            raise


JOBS = [
    Job("log check", 24 * 3600, _verify_log),
    Job("log mark", 10, lambda services: services.marks.update()),
    Job("disk reserve", 10, _keep_reserve),
    Job("summaries", 300, lambda services: refresh_outdated(services.store)),
    Job("local runs", 60, adopt_local_runs),
    Job("deletion", 2, purge_deleted),
    Job("retention", 3600, purge_expired),
    Job("canaries", 2, watch_canaries),
    Job("canary webhook", 2, call_webhook),
]
