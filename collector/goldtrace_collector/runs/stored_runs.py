"""Taking runs in, and reading them back."""

import hashlib
import json
import logging

from goldtrace_collector.api.access import DEFAULT_PROJECT, Caller
from goldtrace_collector.runs.run_ledger import RunPushed, Runs
from goldtrace_collector.services import Services
from goldtrace_replay import run_store
from goldtrace_schemas.canonical import canonical_json
from goldtrace_schemas.errors import GoldtraceError, NotFoundError
from goldtrace_schemas.run import Run, RunListing

logger = logging.getLogger(__name__)


class RunService:
    def __init__(self, services: Services, caller: Caller) -> None:
        self._services = services
        self._caller = caller

    def push(self, run: Run) -> RunListing:
        """Pushing the same run again changes nothing."""
        body = canonical_json(run_store.run_to_json(run)).encode()
        pushed = RunPushed(listing=run.listing(), content=hashlib.sha256(body).hexdigest())
        project = self._caller.project
        with self._services.ledger.reading(project, Runs) as runs:
            runs.refuse_rival(pushed)
            if run.id in runs.by_id:
                return pushed.listing
        self._services.content.put(project, [body])
        self._services.ledger.decide(project, Runs, pushed, self._caller.actor)
        return pushed.listing

    def listings(self) -> list[RunListing]:
        """Newest first."""
        with self._services.ledger.reading(self._caller.project, Runs) as runs:
            listings = [pushed.listing for pushed in runs.by_id.values()]
        return sorted(listings, key=lambda listing: listing.started_at, reverse=True)

    def get(self, reference: str) -> Run:
        """By its id, the start of its id, or `latest`."""
        run_id = run_store.find_run_id(reference, [each.id for each in self.listings()])
        with self._services.ledger.reading(self._caller.project, Runs) as runs:
            content = runs.by_id[run_id].content
        body = self._services.content.get(self._caller.project, [content]).get(content)
        if body is None:
            raise NotFoundError(f"The outputs of run {run_id} were erased.")
        return Run.model_validate(json.loads(body))


def adopt_local_runs(services: Services) -> None:
    """Takes in the runs that were made in this home while no server was running."""
    # A file does not say whose it is, so where there are other projects it takes a push.
    if set(services.ledger.projects()) - {DEFAULT_PROJECT}:
        return
    stored = RunService(services, Caller(DEFAULT_PROJECT, "local"))
    known = {listing.id for listing in stored.listings()}
    for path in run_store.run_files(services.settings.home):
        if path.stem not in known:
            try:
                stored.push(run_store.read_run(path))
            except GoldtraceError as error:
                logger.warning("The run %s was left out: %s", path.stem, error)
