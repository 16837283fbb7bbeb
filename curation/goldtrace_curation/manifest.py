"""A dataset version as a list of hashes, and the drafting of the next one."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field, ValidationError

from goldtrace_curation.formats.jsonl import encode_case
from goldtrace_curation.hashing import case_fields, case_hash, combine_hashes
from goldtrace_curation.turns import StoredTurn, chain, question_of, quoted_traces, store_turns
from goldtrace_schemas.api.datasets import Selection
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case, Turn
from goldtrace_schemas.errors import GoldtraceError, NotFoundError, describe_invalid, refuse_newer
from goldtrace_schemas.json_reader import check_nesting
from goldtrace_schemas.model import Model
from goldtrace_schemas.wording import first_few

MANIFEST_FORMAT = 2  # also that of the cases which a manifest names


@dataclass(frozen=True, slots=True)
class Entry:
    """Stands for one case. Apart from the case's id it holds no text, so it outlasts erasure."""

    id: str
    content: str  # where the content store keeps the case
    hash: str
    input: str  # a hash of the input, and of the turns before it
    situation: str  # a hash of what tools and retrievers answered
    trace_id: str | None = None
    reviews: tuple[int, ...] = ()  # the numbers of the reviews that it follows
    review: int | None = None  # Release 0.1 stored only the number of the last of those.
    # How many reviews there had been when it was imported, edited or removed.
    by_hand: int | None = None
    after: str | None = None  # the key, in the manifest's `turns`, of the turn before it

    def quotes(self, trace_ids: Collection[str], turns: Mapping[str, StoredTurn]) -> bool:
        """Whether the case came from one of these traces, or has one as an earlier turn."""
        if self.trace_id in trace_ids:
            return True
        return bool(trace_ids) and any(t in trace_ids for t in quoted_traces(turns, self.after))


class Manifest(Model):
    format: int = Field(MANIFEST_FORMAT, le=MANIFEST_FORMAT)
    entries: list[Entry] = Field(default_factory=list)
    removed: list[Entry] = Field(default_factory=list)  # so that promotion leaves them out
    selection: Selection = Field(default_factory=Selection)
    turns: dict[str, StoredTurn] = Field(default_factory=dict)  # each once, for all its cases

    def content_hash(self) -> str:
        return combine_hashes(entry.hash for entry in self.entries)

    def contents_from(self, trace_ids: Collection[str]) -> set[str]:
        """Where the content store keeps all that this version quotes of these traces."""
        cases = {entry.content for entry in self.entries if entry.quotes(trace_ids, self.turns)}
        return cases | {turn.content for turn in self.turns.values() if turn.trace_id in trace_ids}


def read_manifest(body: bytes, label: str) -> Manifest:
    try:
        return Manifest.model_validate_json(body)
    except ValidationError as error:
        with suppress(ValueError, AttributeError):  # no JSON object
            refuse_newer(label, json.loads(body).get("format"), MANIFEST_FORMAT)
        raise GoldtraceError(f"{label} is damaged ({describe_invalid(error)[:500]}).") from error


def situation_of(case: Case) -> str:
    calls = [*case.recorded.tool_calls, *case.recorded.retrievals] if case.recorded else []
    return fingerprint(sorted(fingerprint([c.name, c.result]) for c in calls if not c.writes))


class Draft:
    """The next version while it is being made. The gaps that erasure left are not carried on."""

    def __init__(self, base: Manifest, erased_traces: Collection[str], reviews_made: int) -> None:
        self._turns = dict(base.turns)
        self.entries = {e.id: e for e in base.entries if not e.quotes(erased_traces, base.turns)}
        self.removed = {entry.id: entry for entry in base.removed}
        for entry in base.entries:
            # Promotion would bring back a case that lost an earlier turn, without that turn.
            if entry.id not in self.entries and entry.trace_id not in erased_traces:
                self.removed[entry.id] = replace(entry, by_hand=reviews_made)
        # The traces that come after an erased one in their conversation, as far as is known.
        self.after_erased = {
            entry.trace_id
            for entry in self.removed.values()
            if entry.after and entry.quotes(erased_traces, base.turns)
        }
        self.selection = base.selection
        self.erased_traces = erased_traces
        self.warnings: list[str] = []
        self._reviews_made = reviews_made
        self._bodies: dict[str, bytes] = {}

    def manifest(self) -> Manifest:
        return Manifest(
            entries=list(self.entries.values()),
            removed=list(self.removed.values()),
            selection=self.selection,
            turns=self._turns_of([*self.entries.values(), *self.removed.values()]),
        )

    def _turns_of(self, entries: Iterable[Entry]) -> dict[str, StoredTurn]:
        return {key: turn for e in entries for key, turn in chain(self._turns, e.after).items()}

    def new_bodies(self) -> list[bytes]:
        """The cases and turns that the content store may not hold yet."""
        contents = [entry.content for entry in self.entries.values()]
        contents += {turn.content for turn in self._turns_of(self.entries.values()).values()}
        return [self._bodies[content] for content in contents if content in self._bodies]

    def put(self, case: Case) -> None:
        """Adds or replaces a case by hand. It goes on following the reviews that it followed."""
        held = self.entries.get(case.id)
        if held and held.hash == case_hash(case):
            return
        trace_id = case.recorded.trace_id if case.recorded else None
        reviews = held.reviews if held and held.trace_id == trace_id else ()
        self.follow(case, reviews, self._reviews_made)

    def follow(self, case: Case, reviews: tuple[int, ...], by_hand: int | None) -> None:
        """Adds or replaces a case that reflects the reviews with these numbers."""
        after = None
        for after, turn, turn_body in store_turns(case.earlier_turns):
            self._turns[after], self._bodies[turn.content] = turn, turn_body
        named = [Turn(same_as=after)] if after else []
        body = encode_case(case.model_copy(update={"earlier_turns": named}))
        content = hashlib.sha256(body).hexdigest()
        self._bodies[content] = body
        self.removed.pop(case.id, None)
        self.entries[case.id] = Entry(
            id=case.id,
            content=content,
            hash=case_hash(case),
            input=question_of(case),
            situation=situation_of(case),
            trace_id=case.recorded.trace_id if case.recorded else None,
            reviews=reviews,
            by_hand=by_hand,
            after=after,
        )

    def entry(self, case_id: str) -> Entry:
        if case_id not in self.entries:
            raise NotFoundError(
                f"The newest version has no case {case_id!r}. `goldtrace dataset show` lists them."
            )
        return self.entries[case_id]

    def edit(self, case: Case, changes: dict[str, Any]) -> None:
        check_nesting(changes, "The edit")
        given = changes.get("input", True)
        if given is None or (isinstance(given, str) and not given.strip()):
            raise GoldtraceError(
                f"Case {case.id}: a case needs an input. To take it out of the dataset, remove it."
            )
        try:
            self.put(Case.model_validate(case_fields(case) | changes))
        except ValidationError as error:
            raise GoldtraceError(f"Case {case.id}: {describe_invalid(error)}.") from error

    def remove(self, case_ids: Iterable[str]) -> None:
        for case_id in dict.fromkeys(case_ids):
            self.removed[case_id] = replace(self.entry(case_id), by_hand=self._reviews_made)
            del self.entries[case_id]

    def merge(self, cases: list[Case], *, remove_others: bool) -> None:
        if remove_others:
            given = {case.id for case in cases}
            self.remove([case_id for case_id in self.entries if case_id not in given])
        erased = []
        for case in cases:
            if any(trace_id in self.erased_traces for trace_id in case.trace_ids()):
                erased.append(case.id)
            else:
                self.put(case)
        self.warn("Left out, because their traces were erased", erased)

    def warn(self, problem: str, subjects: list[str]) -> None:
        if subjects:
            self.warnings.append(f"{problem}: {first_few(subjects)}.")
