"""Reading dataset versions."""

import json
from collections import Counter
from collections.abc import Iterable

from goldtrace_collector.curation.dataset_ledger import Datasets, Version
from goldtrace_collector.curation.stored import require_content
from goldtrace_collector.services import Services
from goldtrace_curation.diff import changed_fields, differences
from goldtrace_curation.formats.jsonl import encode_cases
from goldtrace_curation.manifest import Entry, Manifest, read_manifest
from goldtrace_curation.reference import Reference, parse_reference
from goldtrace_curation.turns import StoredTurn, chain, decode_turn
from goldtrace_schemas.api.datasets import (
    CaseChange,
    CasePage,
    DatasetDetail,
    DatasetDiff,
    DatasetVersion,
    StoredCase,
    Tally,
)
from goldtrace_schemas.case import Case


def describe(version: Version) -> DatasetVersion:
    added = version.added
    return DatasetVersion(
        name=added.name,
        version=added.number,
        hash=added.hash,
        cases=added.cases,
        action=added.action,
        author=added.author,
        created_at=version.at,
    )


class DatasetReader:
    """Sees the datasets as they were when it was made."""

    def __init__(self, services: Services, project: str) -> None:
        self._services = services
        self._project = project
        self._view = Datasets()
        self._turns: dict[str, StoredTurn] = {}  # of every manifest that has been read
        with services.ledger.reading(project, Datasets) as view:
            self._view.versions = {name: list(each) for name, each in view.versions.items()}
            self.erased_traces = view.erased_traces

    def newest(self) -> list[Version]:
        return [versions[-1] for _, versions in sorted(self._view.versions.items())]

    def versions(self, name: str) -> list[Version]:
        """Oldest first; none for an unknown name."""
        return self._view.versions.get(name, [])

    def find(self, reference: str) -> Version:
        return self._view.find(parse_reference(reference))

    def manifest(self, version: Version) -> Manifest:
        at = version.added.manifest
        body = require_content(self._services, self._project, [at])[at]
        manifest = read_manifest(body, version.label)
        self._turns |= manifest.turns
        return manifest

    def is_erased(self, entry: Entry) -> bool:
        return entry.quotes(self.erased_traces, self._turns)

    def cases(self, entries: Iterable[Entry]) -> dict[Entry, Case]:
        """Erased ones are left out."""
        bodies = self._bodies(entries)
        cases = {entry: Case.model_validate(json.loads(body)) for entry, body in bodies.items()}
        contents = {e: [t.content for t in chain(self._turns, e.after).values()] for e in cases}
        wanted = {at for earlier in contents.values() for at in earlier}
        stored = require_content(self._services, self._project, wanted) if wanted else {}
        turns = {at: decode_turn(body) for at, body in stored.items()}
        for entry, case in cases.items():
            case.earlier_turns = [turns[at] for at in contents[entry]]
        return cases

    def last_change(self, name: str, entry: Entry) -> Version:
        """The version in which a case of the newest version became what it is."""
        *earlier, found = self.versions(name)
        for version in reversed(earlier):
            if entry not in self.manifest(version).entries:
                break
            found = version
        return found

    def detail(self, reference: str) -> DatasetDetail:
        version = self.find(reference)
        manifest = self.manifest(version)
        erased = sum(map(self.is_erased, manifest.entries))
        return DatasetDetail(**dict(describe(version)), erased=erased, selection=manifest.selection)

    def page(self, reference: str, case_id: str | None, limit: int, offset: int) -> CasePage:
        entries = [
            e for e in self.manifest(self.find(reference)).entries if case_id in (None, e.id)
        ]
        shown = entries[offset:][:limit]
        cases = self.cases(shown)
        return CasePage(
            total=len(entries),
            cases=[StoredCase(id=e.id, trace_id=e.trace_id, case=cases.get(e)) for e in shown],
        )

    def export(self, reference: str) -> bytes:
        entries = self.manifest(self.find(reference)).entries
        if any(entry.after for entry in entries):
            return encode_cases(self.cases(entries).values())
        return b"".join(body + b"\n" for body in self._bodies(entries).values())

    def diff(self, reference: str, against: str | None, limit: int, offset: int) -> DatasetDiff:
        """With nothing to compare against, the version before is taken."""
        after = self.find(reference)
        before = self.find(against) if against else None
        if before is None and after.added.number > 1:
            before = self._view.find(Reference(after.added.name, after.added.number - 1))
        found = differences(self.manifest(before) if before else Manifest(), self.manifest(after))
        shown = found[offset:][:limit]
        cases = self.cases(entry for each in shown for entry in (each.before, each.after) if entry)
        changes = []
        for each in shown:
            old, new = (cases.get(entry) if entry else None for entry in (each.before, each.after))
            fields = changed_fields(old, new) if old and new else []
            changes.append(
                CaseChange(id=each.id, kind=each.kind, fields=fields, before=old, after=new)
            )
        tally = Tally.model_validate(Counter(each.kind for each in found))
        label = before.label if before else None
        return DatasetDiff(before=label, after=after.label, changes=changes, **dict(tally))

    def _bodies(self, entries: Iterable[Entry]) -> dict[Entry, bytes]:
        kept = [entry for entry in entries if not self.is_erased(entry)]
        bodies = require_content(self._services, self._project, [entry.content for entry in kept])
        return {entry: bodies[entry.content] for entry in kept}
