"""Taking runs in, and reading them back."""

import hashlib
import json
import logging
from collections.abc import Set
from typing import NamedTuple

from pydantic import ValidationError

from goldtrace_collector.keys.callers import DEFAULT_PROJECT, OWNER_ACTOR, Caller
from goldtrace_collector.log.deletion_ledger import Deletions
from goldtrace_collector.runs.run_ledger import RunPushed, RunRewritten, Runs, SignOffs
from goldtrace_collector.services import Services
from goldtrace_replay.runs import erasure, run_store
from goldtrace_schemas.canonical import canonical_json
from goldtrace_schemas.errors import GoldtraceError, UnavailableError, describe_invalid
from goldtrace_schemas.run import Run, RunListing

logger = logging.getLogger(__name__)


class _Stored(NamedTuple):
    body: bytes
    content: str
    rewrites: int


class RunService:
    def __init__(self, services: Services, caller: Caller) -> None:
        self._services = services
        self._caller = caller

    def push(self, run: Run) -> RunListing:
        """Pushing the same run again changes nothing, and brings back no erased case."""
        project = self._caller.project
        run = erasure.with_erased(run, self._erased_traces())
        body = _encoded(run)
        pushed = RunPushed(listing=run.listing(), content=hashlib.sha256(body).hexdigest())
        with self._services.ledger.reading(project, Runs) as runs:
            held = runs.by_id.get(run.id)
            # Gaps change the hash, so the listing has to tell that it is the same run.
            if not (held and held.listing == pushed.listing and erasure.has_erased(run)):
                runs.refuse_rival(pushed)
        if not held:
            self._services.content.put(project, [body])
            self._services.ledger.decide(project, Runs, pushed, self._caller.actor)
            # An erasure that ran meanwhile could not yet see this run.
            if erasure.cases_from(run, erased := self._erased_traces()):
                self.erase(erased)
        return pushed.listing

    def listings(self) -> list[RunListing]:
        """Newest first."""
        with self._services.ledger.reading(self._caller.project, Runs) as runs:
            listings = [pushed.listing for pushed in runs.by_id.values()]
        return sorted(listings, key=lambda listing: listing.started_at, reverse=True)

    def get(self, reference: str) -> Run:
        """By its id, the start of its id, or `latest`."""
        run_id = run_store.find_run_id(reference, [each.id for each in self.listings()])
        return _decoded(self._read(run_id).body)

    def holding(self, trace_ids: Set[str]) -> dict[str, list[str]]:
        """By run, the ids of the cases that came from the traces."""
        held = {}
        for listing in self.listings():
            body = self._read(listing.id).body
            if erasure.mentions(body, trace_ids):
                held[listing.id] = erasure.cases_from(_decoded(body), trace_ids)
        return {run_id: cases for run_id, cases in held.items() if cases}

    def erase(self, trace_ids: Set[str]) -> None:
        """Leaves a gap for each case from the traces. It finishes what a crash cut short."""
        project = self._caller.project
        for listing in self.listings():
            while self._rewrite(listing.id, trace_ids):
                pass
        with self._services.ledger.reading(project, Runs) as runs:
            superseded = list(runs.superseded)
        self._services.content.erase(project, superseded)

    def _rewrite(self, run_id: str, trace_ids: Set[str]) -> bool:
        """False once the run holds none of them. A rewrite may lose to a rival's."""
        project, stored = self._caller.project, self._read(run_id)
        if not erasure.mentions(stored.body, trace_ids):
            return False
        run = _decoded(stored.body)
        if (erased := erasure.with_erased(run, trace_ids)) is run:
            return False
        with self._services.ledger.reading(project, SignOffs) as view:
            cases = erasure.cases_from(run, trace_ids)
            notes = {note for case_id in cases for note in view.notes.get((run_id, case_id), [])}
        self._services.content.erase(project, notes)
        # The blank lines keep it apart from an earlier rewrite that lost, and is being erased.
        [after] = self._services.content.put(project, [_encoded(erased) + b"\n" * stored.rewrites])
        decision = RunRewritten(run_id=run_id, before=stored.content, after=after)
        self._services.ledger.decide(project, Runs, decision, self._caller.actor)
        return True

    def _read(self, run_id: str) -> _Stored:
        project, tried = self._caller.project, None
        while True:
            with self._services.ledger.reading(project, Runs) as runs:
                content, rewrites = runs.content[run_id], runs.rewrites[run_id]
            if content == tried:
                raise UnavailableError(
                    f"The store lacks run {run_id}. "
                    "Wait for a rebuild that is under way, or run `goldtrace rebuild`."
                )
            # It is missing if it has been rewritten just now.
            if body := self._services.content.get(project, [content]).get(content):
                return _Stored(body, content, rewrites)
            tried = content

    def _erased_traces(self) -> Set[str]:
        with self._services.ledger.reading(self._caller.project, Deletions) as view:
            return frozenset(view.with_copies)


def _encoded(run: Run) -> bytes:
    return canonical_json(run_store.stored_json(run)).encode()


def _decoded(body: bytes) -> Run:
    try:
        return Run.model_validate(json.loads(body))
    except ValidationError as error:
        raise GoldtraceError(f"A stored run cannot be read: {describe_invalid(error)}") from error


def adopt_local_runs(services: Services) -> None:
    """Takes in the runs that were made in this home while no server was running."""
    # A file does not say whose it is, so where there are other projects it takes a push.
    projects = {*services.ledger.projects(), *(key.project for key in services.keys.all())}
    if projects - {DEFAULT_PROJECT}:
        return
    stored = RunService(services, Caller(DEFAULT_PROJECT, OWNER_ACTOR))
    known = {listing.id for listing in stored.listings()}
    for path in run_store.run_files(services.settings.home):
        if path.stem not in known:
            try:
                stored.push(run_store.read_run(path))
            except GoldtraceError as error:
                logger.warning("The run %s was left out: %s", path.stem, error)
