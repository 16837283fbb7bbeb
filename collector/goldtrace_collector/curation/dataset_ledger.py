"""Dataset versions as decisions. Each names a manifest, so its size is the same for any dataset."""

from datetime import datetime
from typing import NamedTuple

from goldtrace_collector.log.ledger import Decision, Stamp, View
from goldtrace_curation.reference import Reference
from goldtrace_schemas.api.datasets import VersionAction
from goldtrace_schemas.errors import ConflictError, NotFoundError


class VersionAdded(Decision):
    kind = "dataset.version_added.v1"
    name: str
    number: int
    manifest: str
    hash: str
    cases: int
    action: VersionAction
    author: str


class CasesErased(Decision):
    kind = "dataset.cases_erased.v1"
    trace_ids: list[str]


class Version(NamedTuple):
    added: VersionAdded
    at: datetime

    @property
    def label(self) -> str:
        return f"{self.added.name}@{self.added.number}"


class Datasets(View):
    decisions = (VersionAdded, CasesErased)

    def __init__(self) -> None:
        self.versions: dict[str, list[Version]] = {}
        self.erased_traces: frozenset[str] = frozenset()

    def apply(self, decision: Decision, stamp: Stamp) -> None:
        match decision:
            case VersionAdded():
                if decision.number != len(self.versions.get(decision.name, [])) + 1:
                    raise ConflictError(f"{decision.name}@{decision.number} has just been made.")
                self.versions.setdefault(decision.name, []).append(Version(decision, stamp.at))
            case CasesErased():
                self.erased_traces = self.erased_traces.union(decision.trace_ids)

    def find(self, reference: Reference) -> Version:
        versions = self.versions.get(reference.name)
        if not versions:
            known = f"There are: {', '.join(sorted(self.versions))}. " if self.versions else ""
            raise NotFoundError(
                f"No dataset is named {reference.name}. {known}"
                "`goldtrace dataset promote` or `goldtrace dataset import` makes one."
            )
        if reference.version is None:
            return versions[-1]
        if not 1 <= reference.version <= len(versions):
            raise NotFoundError(f"There is no {reference}. The newest is {versions[-1].label}.")
        return versions[reference.version - 1]
