"""Recent traffic as the queue sees it, kept between picks because reading it takes seconds."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from goldtrace_collector.curation.datasets import DatasetReader
from goldtrace_collector.log.deletion_ledger import Deletions
from goldtrace_collector.services import Services
from goldtrace_curation.review_queue.picks import Pick
from goldtrace_curation.review_queue.sampler import ReviewProgress, Sampler
from goldtrace_curation.review_queue.urgency import Observed
from goldtrace_schemas.errors import UnavailableError
from goldtrace_traces.reading import preview

logger = logging.getLogger(__name__)

QUEUE_TRACES = 100_000
# Below this many traces and cases, new traffic is read at once; above it, in the background.
_QUICK_TO_READ = 5000
_REFRESH_SECONDS = 60


def of_workflows(workflows: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """A condition on traces, and its parameters. No workflows means any."""
    if not workflows:
        return "true", {}
    return "ifNull(workflow, '') IN %(workflows)s", {"workflows": list(workflows)}


def recent_traffic(
    services: Services, project: str, workflows: Sequence[str], limit: int
) -> list[Observed]:
    columns, order = (
        ", ".join(Observed._fields),
        f"ORDER BY start_ns DESC, trace_id LIMIT {limit:d}",
    )
    rows = services.traces.select(project, columns, *of_workflows(workflows), order)
    return [Observed(*row) for row in rows]


@dataclass(frozen=True)
class _Reading:
    sampler: Sampler | None  # None without traffic
    traces: int
    mark: Sequence[Any]  # changes with every new or changed trace
    at: float
    deletions: int  # how many had taken effect before it began


class Traffic:
    def __init__(self, project: str, workflows: Sequence[str]) -> None:
        self.cases: dict[str, str] = {}  # of every dataset's newest version: hash to input
        self.last_picks: dict[str, Pick] = {}  # by reviewer
        self._project = project
        self._workflows = workflows
        self._lock = threading.Lock()
        self._reading: _Reading | None = None
        self._refresh: threading.Thread | None = None
        self._cases_mark: object = None

    @contextmanager
    def reading(self, services: Services, *, current: bool) -> Iterator[None]:
        """Holds the lock for `pick`. Unless it must be current, much traffic is read lazily."""
        with self._lock:
            self._read_cases(services)
            last = self._reading
            # A pick's reason quotes other traces' words, so a deletion cannot wait for a refresh.
            if last is None or last.deletions != self._deletions(services):
                self.last_picks.clear()
                self._reading = self._read(services)
            elif current or last.traces + len(self.cases) < _QUICK_TO_READ:
                if last.mark != self._mark(services):
                    self._reading = self._read(services)
            elif time.monotonic() - last.at > _REFRESH_SECONDS:
                self._start_refresh(services, last)
            yield

    def pick(self, handled: set[str], flags: dict[str, str], *, repeats: bool) -> Pick | None:
        if self._reading is None or self._reading.sampler is None:
            return None
        return self._reading.sampler.pick(
            ReviewProgress(handled, self.cases, flags), repeats=repeats
        )

    def _start_refresh(self, services: Services, last: _Reading) -> None:
        def refresh() -> None:
            try:
                if last.mark != self._mark(services):
                    self._reading = self._read(services)
            except UnavailableError as error:
                logger.warning("The review queue could not read new traces: %s", error)

        if self._refresh is None or not self._refresh.is_alive():
            self._refresh = threading.Thread(target=refresh, name="review-queue", daemon=True)
            self._refresh.start()

    def _mark(self, services: Services) -> Sequence[Any]:
        condition = of_workflows(self._workflows)
        return services.traces.select(self._project, "count(), max(projected_ns)", *condition)[0]

    def _deletions(self, services: Services) -> int:
        with services.ledger.reading(self._project, Deletions) as view:
            return view.reached["erased"]

    def _read(self, services: Services) -> _Reading:
        deletions, mark = self._deletions(services), self._mark(services)
        traffic = recent_traffic(services, self._project, self._workflows, QUEUE_TRACES)
        sampler = Sampler(traffic) if traffic else None
        if sampler:
            sampler.learn(ReviewProgress(set(), self.cases))
        return _Reading(sampler, len(traffic), mark, time.monotonic(), deletions)

    def _read_cases(self, services: Services) -> None:
        reader = DatasetReader(services, self._project)
        mark = (reader.newest(), reader.erased_traces)
        if mark != self._cases_mark:
            entries = [
                entry
                for version in reader.newest()
                for entry in reader.manifest(version).entries
                if not reader.is_erased(entry)
            ]
            new = reader.cases(entry for entry in entries if entry.input not in self.cases)
            known = self.cases | {entry.input: preview(case.input) for entry, case in new.items()}
            self.cases = {entry.input: known[entry.input] for entry in entries}
            self._cases_mark = mark


def traffic_of(services: Services, project: str, workflow: str | None) -> Traffic:
    # Keyed by place, since without a server each pick opens the services anew.
    return _traffic((services.settings.home, str(services.settings.clickhouse)), project, workflow)


@lru_cache(maxsize=4)
def _traffic(place: object, project: str, workflow: str | None) -> Traffic:
    return Traffic(project, [] if workflow is None else [workflow])
