"""Making the next version of a dataset."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from goldtrace_collector.curation.dataset_ledger import Datasets, VersionAdded
from goldtrace_collector.curation.datasets import DatasetReader, describe
from goldtrace_collector.curation.promoting import StoredSources, shown_steps
from goldtrace_collector.curation.review_ledger import Reviews
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.services import Services
from goldtrace_curation.diff import changed_fields, differences
from goldtrace_curation.manifest import Draft, Manifest
from goldtrace_curation.promotion import Promotion
from goldtrace_curation.reference import parse_name
from goldtrace_schemas.api.datasets import (
    DatasetChange,
    PromotionPreview,
    PromotionStep,
    Selection,
    Tally,
    VersionAction,
)
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import ConflictError, GoldtraceError

# Each lost attempt means that another writer finished, so this many can work at once.
_ATTEMPTS = 50


class OutdatedError(GoldtraceError):
    """What the person saw has changed since. Unlike a lost race, this is not tried again."""

    status = 409


@dataclass(frozen=True)
class _Drafted:
    """A draft, and the version that it started from. Version 0 is the empty one before any."""

    number: int
    base: Manifest
    draft: Draft
    reader: DatasetReader

    def tally(self) -> Tally:
        found = differences(self.base, self.draft.manifest())
        return Tally.model_validate(Counter(each.kind for each in found))

    def makes_version(self) -> bool:
        """A version holds the filters too, so a dataset that exists gets one when they change."""
        refiltered = self.number > 0 and self.draft.selection != self.base.selection
        return refiltered or self.tally() != Tally()

    def plan(self) -> str:
        """Is equal for drafts that make the same change to the same version."""
        manifest = self.draft.manifest()
        return fingerprint([self.number, manifest.content_hash(), manifest.selection.model_dump()])


class DatasetWriter:
    def __init__(self, services: Services, caller: Caller, name: str, author: str | None) -> None:
        self._services = services
        self._caller = caller
        self._project = caller.project
        self._name = parse_name(name)
        self._author = author or caller.actor

    def preview(
        self,
        asked: Selection,
        only: Collection[str] | None,
        limit: int,
        first: Collection[str] = (),
    ) -> PromotionPreview:
        """Shows what `promote` would do now, and saves nothing.

        The steps of the traces in `first` are listed before the others of their kind.
        """
        drafted = self._start("promote")
        steps = self._promote_into(drafted, asked, only)
        return PromotionPreview(
            **dict(drafted.tally()),
            name=self._name,
            version=drafted.number,
            selection=drafted.draft.selection,
            left_out=sum(step.kind == "left_out" for step in steps),
            steps=shown_steps(self._services, self._project, steps, limit, set(first)),
            warnings=drafted.draft.warnings,
            makes_version=drafted.makes_version(),
            plan=drafted.plan(),
        )

    def promote(
        self, asked: Selection, only: Collection[str] | None = None, plan: str | None = None
    ) -> DatasetChange:
        """With the `plan` of a preview, it does exactly what that showed, or nothing."""

        def change(drafted: _Drafted) -> None:
            self._promote_into(drafted, asked, only)
            if plan is not None and plan != drafted.plan():
                raise OutdatedError(
                    f"The reviews or {self._name} have changed since the preview, so nothing was "
                    "promoted. Look at the new preview, then confirm again."
                )

        return self._write("promote", change)

    def merge(self, cases: list[Case], *, replace: bool) -> DatasetChange:
        if not cases:
            raise GoldtraceError("The file holds no cases, so nothing was imported.")
        return self._write("import", lambda it: it.draft.merge(cases, remove_others=replace))

    def edit(self, case_id: str, changes: dict[str, Any], seen: int | None = None) -> DatasetChange:
        """With the version that the editor saw, it refuses to overwrite a later change."""

        def change(drafted: _Drafted) -> None:
            entry = drafted.draft.entry(case_id)
            case = drafted.reader.cases([entry])[entry]
            held = case.model_dump()
            differing = [
                k for k, new in changes.items() if fingerprint(new) != fingerprint(held[k])
            ]
            self._refuse_unseen(drafted, seen, case_id, differing)
            drafted.draft.edit(case, changes)

        return self._write("edit", change)

    def remove(self, case_ids: list[str], seen: int | None = None) -> DatasetChange:
        def change(drafted: _Drafted) -> None:
            for case_id in case_ids:
                self._refuse_unseen(drafted, seen, case_id, Case.model_fields)
            drafted.draft.remove(case_ids)

        return self._write("remove", change)

    def _promote_into(
        self, drafted: _Drafted, asked: Selection, only: Collection[str] | None
    ) -> list[PromotionStep]:
        sources = StoredSources(self._services, self._caller, drafted.reader)
        promotion = Promotion(drafted.draft, sources, only)
        promotion.run(asked)
        return list(promotion.steps.values())

    def _refuse_unseen(
        self, drafted: _Drafted, seen: int | None, case_id: str, fields: Collection[str]
    ) -> None:
        """Refuses if one of these fields of the case has changed since version `seen`."""
        if seen is None or seen == drafted.number:
            return
        reader, now = drafted.reader, drafted.draft.entry(case_id)
        entries = reader.manifest(reader.find(f"{self._name}@{seen}")).entries
        then = next((entry for entry in entries if entry.id == case_id), now)
        cases = reader.cases({then, now})
        changed = changed_fields(cases[then], cases[now]) if len(cases) > 1 else []
        if clashes := [field for field in changed if field in fields]:
            author = reader.last_change(self._name, now).added.author
            raise OutdatedError(
                f"{author} has changed this case ({', '.join(clashes)}) since version {seen}, so "
                f"nothing was saved. Read it in version {drafted.number}, then try again."
            )

    def _write(self, action: VersionAction, change: Callable[[_Drafted], None]) -> DatasetChange:
        """Whoever loses a version number makes the same change again, on the winner's version."""
        for _ in range(_ATTEMPTS):
            try:
                return self._attempt(action, change)
            except ConflictError:
                continue
        raise ConflictError(f"Others keep changing {self._name}. Nothing was saved; try again.")

    def _start(self, action: VersionAction) -> _Drafted:
        reader = DatasetReader(self._services, self._project)
        number = len(reader.versions(self._name))
        is_first = number == 0 and action in ("promote", "import")
        base = Manifest() if is_first else reader.manifest(reader.find(self._name))
        with self._services.ledger.reading(self._project, Reviews) as view:
            return _Drafted(number, base, Draft(base, reader.erased_traces, len(view.made)), reader)

    def _attempt(self, action: VersionAction, change: Callable[[_Drafted], None]) -> DatasetChange:
        drafted = self._start(action)
        change(drafted)
        draft, number = drafted.draft, drafted.number
        if created := drafted.makes_version():
            number += 1
            self._save(draft, draft.manifest(), number, action)
        elif number == 0:
            advice = draft.warnings or ["Approve or correct traces first: `goldtrace review next`."]
            raise GoldtraceError(" ".join([f"There is nothing to put in {self._name}.", *advice]))
        version = DatasetReader(self._services, self._project).find(f"{self._name}@{number}")
        return DatasetChange(
            **dict(describe(version)),
            **dict(drafted.tally()),
            created=created,
            warnings=draft.warnings,
        )

    def _save(self, draft: Draft, manifest: Manifest, number: int, action: VersionAction) -> None:
        content = self._services.content
        # The manifest goes first, so that erasure can find the cases even if no version follows.
        hashes = content.put(
            self._project, [manifest.model_dump_json().encode(), *draft.new_bodies()]
        )
        decision = VersionAdded(
            name=self._name,
            number=number,
            manifest=hashes[0],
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
            if late := manifest.contents_from(erased).intersection(hashes):
                content.erase(self._project, late)
