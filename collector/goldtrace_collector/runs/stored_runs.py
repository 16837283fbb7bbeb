"""Taking runs in, and reading them back."""

import hashlib
import json
import logging
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from itertools import chain, islice
from typing import Any, NamedTuple, Self

from pydantic import Field, ValidationError

from goldtrace_collector.keys.callers import DEFAULT_PROJECT, OWNER_ACTOR, Caller
from goldtrace_collector.log.deletion_ledger import Deletions
from goldtrace_collector.runs.run_ledger import RunPushed, RunRewritten, Runs, SignOffs
from goldtrace_collector.services import Services
from goldtrace_collector.store.batching import key_batches
from goldtrace_replay.runs import erasure, run_store
from goldtrace_replay.runs.run_file import read_in_parts
from goldtrace_schemas.canonical import canonical_json
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import (
    ConflictError,
    GoldtraceError,
    TooLargeError,
    UnavailableError,
    describe_invalid,
)
from goldtrace_schemas.model import Model
from goldtrace_schemas.run import RUN_FORMAT, Run, RunListing
from goldtrace_schemas.run_parts import RunPart, head_of, join, split
from goldtrace_schemas.sign_off import case_fingerprint

logger = logging.getLogger(__name__)

# Once read, a run takes about five times its stored size.
MOST_BYTES_TOGETHER = 200 * 2**20
_MOST_REMEMBERED = 32


class PartName(Model):
    """What the head of a large run keeps of each part."""

    content: str = Field(pattern="^[0-9a-f]{64}$")
    cases: list[str]


class StoredRun(NamedTuple):
    head: Run  # A run without parts has its cases and attempts here.
    parts: list[PartName]

    def encode(self) -> bytes:
        named = {"parts": [part.model_dump() for part in self.parts]} if self.parts else {}
        return canonical_json(run_store.stored_json(self.head) | named).encode()

    @classmethod
    def decode(cls, body: bytes) -> Self:
        fields = json.loads(body)
        parts = [PartName.model_validate(each) for each in fields.pop("parts", [])]
        try:
            return cls(Run.model_validate(fields), parts)
        except ValidationError as error:
            problems = describe_invalid(error)
            raise GoldtraceError(f"A stored run cannot be read: {problems}") from error


class _Head(NamedTuple):
    body: bytes
    content: str
    rewrites: int


class RunService:
    def __init__(self, services: Services, caller: Caller) -> None:
        self._services = services
        self._caller = caller

    def push_part(self, part: RunPart) -> PartName:
        """Store one part of a large run, ahead of its head."""
        return self._put_part(_without(part, erasure.erased_cases(part, self._erased_traces())))

    def push(self, run: Run, parts: Sequence[PartName] = ()) -> RunListing:
        """Pushing the same run again changes nothing, and brings back no erased case."""
        return self._push(run, parts) if parts else self.push_split(head_of(run), split(run))

    def push_split(self, head: Run, pieces: Iterator[dict[str, Any]]) -> RunListing:
        """Store the parts one by one as they come. A run of a single part is stored whole."""
        parts = map(RunPart.model_validate, pieces)
        if len(first := list(islice(parts, 2))) < 2:
            return self._push(join(head, first), [])
        return self._push(head, [self.push_part(part) for part in chain(first, parts)])

    def _push(self, run: Run, parts: Sequence[PartName]) -> RunListing:
        project, erased = self._caller.project, self._erased_traces()
        gaps: set[str] = set()
        for name in parts:
            part = self.part(name)
            if part is None or part.run_id != run.id or part.case_ids() != name.cases:
                raise ConflictError(f"A part of run {run.id} is missing. Push the run again.")
            gaps.update(part.erased)
        run = erasure.without_cases(run, gaps | erasure.erased_cases(run, erased))
        body = StoredRun(run, list(parts)).encode()
        pushed = RunPushed(listing=run.listing(), content=hashlib.sha256(body).hexdigest())
        with self._services.ledger.reading(project, Runs) as runs:
            held = runs.by_id.get(run.id)
        if held and (held.content == pushed.content or self._is_same(held, run, parts)):
            return pushed.listing
        with self._services.ledger.reading(project, Runs) as runs:
            runs.refuse_rival(pushed)
        self._services.content.put(project, [body])
        self._services.ledger.decide(project, Runs, pushed, self._caller.actor)
        # An erasure that ran meanwhile could not yet see this run.
        if erased := self._erased_traces():
            self.erase(erased, [run.id])
        return pushed.listing

    def listings(self) -> list[RunListing]:
        """Newest first."""
        with self._services.ledger.reading(self._caller.project, Runs) as runs:
            listings = [pushed.listing for pushed in runs.by_id.values()]
        return sorted(listings, key=lambda listing: listing.started_at, reverse=True)

    def stored(self, reference: str) -> StoredRun:
        """Find a run by its id, the start of its id, or `latest`, and read none of its parts."""
        return StoredRun.decode(self._read(self._find(reference)).body)

    def get(self, reference: str, case_ids: Collection[str] | None = None) -> Run:
        """Of a large run, give only the named cases and their attempts, if any are named."""
        head, names = self.stored(reference)
        if case_ids is None:
            return join(head, self.parts(names))
        wanted = set(case_ids)
        parts = self.parts(name for name in names if not wanted.isdisjoint(name.cases))
        return join(head, (part.only(wanted) for part in parts))

    def get_together(self, references: Sequence[str]) -> list[Run]:
        """Read several runs whole, unless that would take too much of the server's memory."""
        project, stored, size = self._caller.project, [], 0
        for reference in references:
            head = self._read(self._find(reference))
            parts = (name.content for name in _part_names(head.body))
            size += len(head.body) + self._services.content.size(project, parts)
            if size > MOST_BYTES_TOGETHER:
                raise TooLargeError(
                    f"These runs come to over {MOST_BYTES_TOGETHER // 2**20} MiB, "
                    "which is too much for a page. Tick fewer, or use `goldtrace runs diff`."
                )
            stored.append(StoredRun.decode(head.body))
        return [join(head, self.parts(names)) for head, names in stored]

    def ids_by_fingerprint(self, run_id: str) -> dict[str, str]:
        """Give the ids of a run's cases. They are remembered, since a canary asks at each look."""
        held, remembered = self._read(run_id), self._services.run_case_ids
        if (ids := remembered.get(held.content)) is None:
            head, names = StoredRun.decode(held.body)
            pieces: Iterable[Run | RunPart] = chain([head], self.parts(names))
            ids = {case_fingerprint(case): case.id for p in pieces for case in p.dataset_cases}
            if len(remembered) >= _MOST_REMEMBERED:
                remembered.clear()
            remembered[held.content] = ids
        return ids

    def cases(self, reference: str, case_ids: Set[str]) -> Iterator[Case]:
        """Give the named cases, without holding more than one part of the run."""
        head, names = self.stored(reference)
        parts = self.parts(name for name in names if not case_ids.isdisjoint(name.cases))
        for cases in chain([head.dataset_cases], (part.dataset_cases for part in parts)):
            yield from (case for case in cases if case.id in case_ids)

    def parts(self, names: Iterable[PartName]) -> Iterator[RunPart]:
        """Read one at a time, and pass over those that have just been erased."""
        for name in names:
            if part := self.part(name):
                yield part
            elif not self._services.content.erased_among(self._caller.project, [name.content]):
                raise _lacking("a part of this run")

    def part(self, name: PartName) -> RunPart | None:
        body = self._services.content.get(self._caller.project, [name.content]).get(name.content)
        try:
            return RunPart.model_validate(json.loads(body)) if body else None
        except ValueError:  # The hash is that of other content.
            return None

    def contents(self) -> set[str]:
        """Return the hash of every head and part that a run now consists of."""
        heads = [self._read(listing.id) for listing in self.listings()]
        parts = (name.content for head in heads for name in _part_names(head.body))
        return {*(head.content for head in heads), *parts}

    def holding(self, trace_ids: Set[str]) -> dict[str, list[str]]:
        """By run, the ids of the cases that came from the traces."""
        held = {}
        for listing in self.listings():
            body = self._read(listing.id).body
            pieces: list[Run | RunPart] = []
            if erasure.mentions(body, trace_ids):
                pieces.append(StoredRun.decode(body).head)
            found = chain(pieces, (part for _, part in self._mentioning(body, trace_ids)))
            held[listing.id] = [c for each in found for c in erasure.cases_from(each, trace_ids)]
        return {run_id: cases for run_id, cases in held.items() if cases}

    def erase(self, trace_ids: Set[str], run_ids: Sequence[str] | None = None) -> None:
        """Leave a gap for each case from the traces. It finishes what a crash cut short."""
        project = self._caller.project
        for run_id in run_ids or [listing.id for listing in self.listings()]:
            while self._rewrite(run_id, trace_ids):
                pass
        with self._services.ledger.reading(project, Runs) as runs:
            superseded = set(runs.superseded)
        content = self._services.content
        content.erase(project, superseded - content.erased_among(project, superseded))

    def _rewrite(self, run_id: str, trace_ids: Set[str]) -> bool:
        """Return False once the run holds none of them. A rewrite may lose to a rival's.

        The parts that it replaces are left for the purge, which erases those that no head names.
        """
        project, held = self._caller.project, self._read(run_id)
        replaced, cases = {}, set()
        for name, part in self._mentioning(held.body, trace_ids):
            if gone := erasure.erased_cases(part, trace_ids):
                replaced[name.content] = self._put_part(_without(part, gone))
                cases |= gone
        if not (cases or erasure.mentions(held.body, trace_ids)):
            return False
        head, names = StoredRun.decode(held.body)
        if not (cases := cases | erasure.erased_cases(head, trace_ids)):
            return False
        with self._services.ledger.reading(project, SignOffs) as view:
            notes = {note for case_id in cases for note in view.notes.get((run_id, case_id), [])}
        self._services.content.erase(project, notes)
        names = [replaced.get(name.content, name) for name in names]
        body = StoredRun(erasure.without_cases(head, cases), names).encode()
        # The blank lines keep it apart from an earlier rewrite that lost, and is being erased.
        [after] = self._services.content.put(project, [body + b"\n" * held.rewrites])
        decision = RunRewritten(run_id=run_id, before=held.content, after=after)
        self._services.ledger.decide(project, Runs, decision, self._caller.actor)
        return True

    def _mentioning(self, head: bytes, trace_ids: Set[str]) -> Iterator[tuple[PartName, RunPart]]:
        for names in key_batches(named := {n.content: n for n in _part_names(head)}, 16):
            for digest, body in self._services.content.get(self._caller.project, names).items():
                if erasure.mentions(body, trace_ids):
                    yield named[digest], RunPart.model_validate(json.loads(body))

    def _put_part(self, part: RunPart) -> PartName:
        body = canonical_json(part.stored_json()).encode()
        [content] = self._services.content.put(self._caller.project, [body])
        return PartName(content=content, cases=part.case_ids())

    def _is_same(self, held: RunPushed, run: Run, parts: Sequence[PartName]) -> bool:
        """Gaps change a run's hash, and so does a newer way of storing it."""
        if held.listing != run.listing():
            return False
        if erasure.has_erased(run):
            return True
        old = self.stored(run.id).head
        return old.format < RUN_FORMAT and old == join(
            run.model_copy(update={"format": old.format}), self.parts(parts)
        )

    def _find(self, reference: str) -> str:
        return run_store.find_run_id(reference, [each.id for each in self.listings()])

    def _read(self, run_id: str) -> _Head:
        project, tried = self._caller.project, None
        while True:
            with self._services.ledger.reading(project, Runs) as runs:
                content, rewrites = runs.content[run_id], runs.rewrites[run_id]
            if content == tried:
                raise _lacking(f"run {run_id}")
            # It is missing if it has been rewritten just now.
            if body := self._services.content.get(project, [content]).get(content):
                return _Head(body, content, rewrites)
            tried = content

    def _erased_traces(self) -> Set[str]:
        with self._services.ledger.reading(self._caller.project, Deletions) as view:
            return frozenset(view.with_copies)


def _part_names(head: bytes) -> list[PartName]:
    named = json.loads(head).get("parts", []) if b'"parts":' in head else []
    return [PartName.model_validate(each) for each in named]


def _without(part: RunPart, case_ids: Set[str]) -> RunPart:
    kept = part.only(set(part.case_ids()) - case_ids)
    return kept.model_copy(update={"erased": sorted({*part.erased, *case_ids})})


def _lacking(what: str) -> UnavailableError:
    return UnavailableError(
        f"The store lacks {what}. Wait for a rebuild that is under way, or run `goldtrace rebuild`."
    )


def adopt_local_runs(services: Services) -> None:
    """Takes in the runs that were made in this home while no server was running."""
    # A file does not say whose it is, so where there are other projects it takes a push.
    projects = {*services.ledger.projects(), *(key.project for key in services.keys.all())}
    if projects - {DEFAULT_PROJECT}:
        return
    stored = RunService(services, Caller(DEFAULT_PROJECT, OWNER_ACTOR))
    known = {listing.id for listing in stored.listings()}
    for path in run_store.run_files(services.settings.home):
        if path.stem in known or path in services.runs_left_out:
            continue
        try:
            with read_in_parts(path) as (head, parts):
                stored.push_split(head, parts)
        except GoldtraceError as error:
            logger.warning("The run %s was left out: %s", path.stem, error)
            # A large run takes many seconds to read, which is not to be repeated every minute.
            if not isinstance(error, UnavailableError):
                services.runs_left_out.add(path)
