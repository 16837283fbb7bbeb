"""Making the next version of a dataset."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from goldtrace_collector.curation.dataset_ledger import Datasets, VersionAdded
from goldtrace_collector.curation.datasets import DatasetReader, describe
from goldtrace_collector.curation.review_ledger import Reviews
from goldtrace_collector.curation.reviews import ReviewService
from goldtrace_collector.curation.stored import each_trace
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.services import Services
from goldtrace_curation.diff import differences
from goldtrace_curation.manifest import Draft, Manifest
from goldtrace_curation.promotion import Promotion
from goldtrace_curation.reference import parse_name
from goldtrace_schemas.api.datasets import (
    DatasetChange,
    Selection,
    Tally,
    VersionAction,
)
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import ConflictError, GoldtraceError

# Each lost attempt means that another writer finished, so this many can work at once.
_ATTEMPTS = 50


class DatasetWriter:
    def __init__(self, services: Services, caller: Caller, name: str, author: str | None) -> None:
        self._services = services
        self._caller = caller
        self._project = caller.project
        self._name = parse_name(name)
        self._author = author or caller.actor

    def promote(self, asked: Selection) -> DatasetChange:
        def change(draft: Draft, _: DatasetReader) -> None:
            with self._services.ledger.reading(self._project, Reviews) as view:
                standings, erased = dict(view.standings), set(view.erased)
            promotion = Promotion(draft, standings)
            pending = {each: standings[each] for each in promotion.pending() if each not in erased}
            reviewed = ReviewService(self._services, self._caller).contents(pending)
            traces = each_trace(self._services, self._project, promotion.select(reviewed, asked))
            promotion.add((each, trace, reviewed[each].remarks) for each, trace in traces)

        return self._write("promote", change)

    def merge(self, cases: list[Case], *, replace: bool) -> DatasetChange:
        if not cases:
            raise GoldtraceError("The file holds no cases, so nothing was imported.")
        return self._write("import", lambda draft, _: draft.merge(cases, remove_others=replace))

    def edit(self, case_id: str, changes: dict[str, Any]) -> DatasetChange:
        def change(draft: Draft, reader: DatasetReader) -> None:
            entry = draft.entry(case_id)
            draft.edit(reader.cases([entry])[entry], changes)

        return self._write("edit", change)

    def remove(self, case_ids: list[str]) -> DatasetChange:
        return self._write("remove", lambda draft, _: draft.remove(case_ids))

    def _write(
        self, action: VersionAction, change: Callable[[Draft, DatasetReader], None]
    ) -> DatasetChange:
        """Whoever loses a version number makes the same change again, on the winner's version."""
        for _ in range(_ATTEMPTS):
            try:
                return self._attempt(action, change)
            except ConflictError:
                continue
        raise ConflictError(f"Others keep changing {self._name}. Nothing was saved; try again.")

    def _attempt(
        self, action: VersionAction, change: Callable[[Draft, DatasetReader], None]
    ) -> DatasetChange:
        reader = DatasetReader(self._services, self._project)
        number = len(reader.versions(self._name))
        is_first = number == 0 and action in ("promote", "import")
        base = Manifest() if is_first else reader.manifest(reader.find(self._name))
        with self._services.ledger.reading(self._project, Reviews) as view:
            draft = Draft(base, reader.erased_traces, len(view.made))
        change(draft, reader)
        manifest = draft.manifest()
        found = differences(base, manifest)
        if found:
            number += 1
            self._save(draft, manifest, number, action)
        elif is_first:
            advice = draft.warnings or ["Approve or correct traces first: `goldtrace review next`."]
            raise GoldtraceError(" ".join([f"There is nothing to put in {self._name}.", *advice]))
        version = DatasetReader(self._services, self._project).find(f"{self._name}@{number}")
        return DatasetChange(
            **dict(describe(version)),
            **dict(Tally.model_validate(Counter(each.kind for each in found))),
            created=bool(found),
            warnings=draft.warnings,
        )

    def _save(self, draft: Draft, manifest: Manifest, number: int, action: VersionAction) -> None:
        bodies = draft.new_bodies()
        content = self._services.content
        hashes = content.put(self._project, [*bodies.values(), manifest.model_dump_json().encode()])
        decision = VersionAdded(
            name=self._name,
            number=number,
            manifest=hashes[-1],
            hash=manifest.content_hash(),
            cases=len(manifest.entries),
            action=action,
            author=self._author,
        )
        try:
            self._services.ledger.decide(self._project, Datasets, decision, self._caller.actor)
        finally:
            # An erasure that ran meanwhile could not yet see these copies.
            erased = DatasetReader(self._services, self._project).erased_traces
            if late := [entry.content for entry in bodies if entry.trace_id in erased]:
                content.erase(self._project, late)
