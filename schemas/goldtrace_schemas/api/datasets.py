"""Dataset versions, their cases, and what changed between them."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal

from pydantic import Field

from goldtrace_schemas.api.common import Page
from goldtrace_schemas.case import Case
from goldtrace_schemas.model import Model

ChangeKind = Literal["added", "changed", "removed"]


VersionAction = Literal["promote", "import", "edit", "remove"]


ANY_WORKFLOW = "*"


class Selection(Model):
    """Which reviewed traces a dataset takes."""

    workflows: list[str] = Field(default_factory=list, description="`*` stands for any.")
    tag: str | None = Field(default=None, description="On the trace or on its review.")

    def takes(self, workflow: str, tags: Collection[str]) -> bool:
        if self.tag and self.tag not in tags:
            return False
        return not self.workflows or workflow in self.workflows or ANY_WORKFLOW in self.workflows


class DatasetVersion(Model):
    name: str
    version: int
    hash: str = Field(description="Of the cases, whatever their order.")
    cases: int = Field(description="Erased ones included.")
    action: VersionAction
    author: str
    created_at: datetime


class DatasetDetail(DatasetVersion):
    erased: int
    selection: Selection


class StoredCase(Model):
    id: str
    trace_id: str | None = Field(description="The trace that the case came from.")
    case: Case | None = Field(description="Null for a case that was erased.")


class CasePage(Model):
    total: int
    cases: list[StoredCase]


class CaseChange(Model):
    id: str
    kind: ChangeKind
    fields: list[str] = Field(description="Those that differ, in a changed case.")
    before: Case | None = Field(description="Null if the case is new, or was erased.")
    after: Case | None


class Tally(Model):
    added: int = 0
    changed: int = 0
    removed: int = 0


class DatasetDiff(Tally):
    before: str | None
    after: str
    changes: list[CaseChange] = Field(description="One page of them.")


class DatasetChange(DatasetVersion, Tally):
    created: bool = Field(description="False if nothing changed: this version was there already.")
    warnings: list[str]


StepKind = Literal["added", "changed", "removed", "left_out"]


class PromotionStep(Model):
    kind: StepKind
    trace_id: str
    case_id: str | None = None
    reason: str
    cautions: list[str] = Field(default_factory=list)
    input_preview: str | None = Field(None, description="Null once the trace is no longer stored.")


class PromotionPreview(Tally):
    name: str
    version: int = Field(description="The newest version now, or 0 for a new dataset.")
    selection: Selection = Field(description="The filters that would apply, and be remembered.")
    left_out: int
    steps: list[PromotionStep] = Field(description="Up to `limit` of each kind.")
    warnings: list[str]
    makes_version: bool = Field(description="True if the cases or the filters would change.")
    plan: str = Field(description="Send it with the promotion, to do exactly this or nothing.")


class InputCluster(Model):
    name: str = Field(description="The words that set it apart.")
    traces: int
    cases: int = Field(description="The dataset lacks a cluster that has none.")
    example: str
    example_trace_id: str


class Coverage(Model):
    traces: int = Field(description="How many recent traces of the dataset's workflows were read.")
    covered: int = Field(description="How many of them are of a cluster that has a case.")
    kinds: list[InputCluster] = Field(description="The commonest first.")


class DatasetList(Model):
    datasets: list[DatasetVersion] = Field(description="The newest version of each, by name.")


class VersionList(Model):
    versions: list[DatasetVersion] = Field(description="Newest first.")


class CaseList(CasePage, Page):
    pass
