"""Datasets: their cases, their versions, what changed, and what they lack."""

from typing import Annotated, Any

from fastapi import Query, Response

from goldtrace_collector.curation.coverage import coverage_of
from goldtrace_collector.curation.datasets import DatasetReader, describe
from goldtrace_collector.web.page import PAGE_SIZE, Offset, Visit, VisitDep, page_router
from goldtrace_collector.web.turns import Turn, TurnReader
from goldtrace_replay.reports.comparison import DiffRow, side_by_side
from goldtrace_schemas.api.datasets import CaseChange
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import NotFoundError
from goldtrace_schemas.trace import Trace
from goldtrace_schemas.wording import as_text

router = page_router()


@router.get("/datasets")
def list_datasets(visit: VisitDep) -> Response:
    reader = _reader(visit)
    newest = [reader.detail(each.label) for each in reader.newest()]
    return visit.render("datasets.html", newest=newest)


@router.get("/datasets/{reference}")
def list_cases(reference: str, visit: VisitDep, offset: Offset = 0) -> Response:
    page = _reader(visit).page(reference, None, PAGE_SIZE, offset)
    return _render(visit, reference, "cases", page=page, offset=offset)


@router.get("/datasets/{reference}/case")
def show_case(
    reference: str, visit: VisitDep, case_id: Annotated[str, Query(alias="id")]
) -> Response:
    found = _reader(visit).page(reference, case_id, 1, 0).cases
    if not found:
        raise NotFoundError(f"{reference} has no case {case_id!r}. An earlier version may.")
    *earlier, turn = _turns(found[0].case) if found[0].case else [None]
    return _render(visit, reference, "case", stored=found[0], turn=turn, earlier=earlier)


@router.get("/datasets/{reference}/versions")
def list_versions(reference: str, visit: VisitDep) -> Response:
    return _render(visit, reference, "versions")


@router.get("/datasets/{reference}/diff")
def show_diff(reference: str, visit: VisitDep, offset: Offset = 0) -> Response:
    diff = _reader(visit).diff(reference, visit.query.get("against"), PAGE_SIZE, offset)
    changes = [(change, _field_diffs(change)) for change in diff.changes]
    return _render(visit, reference, "diff", diff=diff, changes=changes, offset=offset)


@router.get("/datasets/{reference}/coverage")
def show_coverage(reference: str, visit: VisitDep) -> Response:
    coverage = coverage_of(visit.services, visit.project, reference)
    return _render(visit, reference, "coverage", coverage=coverage)


def _reader(visit: Visit) -> DatasetReader:
    return DatasetReader(visit.services, visit.project)


def _render(visit: Visit, reference: str, tab: str, **context: Any) -> Response:
    reader = _reader(visit)
    dataset = reader.detail(reference)
    versions = [describe(each) for each in reversed(reader.versions(dataset.name))]
    return visit.render(
        f"dataset/{tab}.html",
        tab=tab,
        dataset=dataset,
        label=f"{dataset.name}@{dataset.version}",
        versions=versions,
        **context,
    )


def _turns(case: Case) -> list[Turn]:
    """The case's earlier turns, and then its own."""
    reader = TurnReader()
    played = [*((t.input, t.recorded) for t in case.earlier_turns), (case.input, case.recorded)]
    return [
        reader.read(Trace(**dict(recorded or {}), input=given, conversation=case.conversation))
        for given, recorded in played
    ]


def _field_diffs(change: CaseChange) -> dict[str, list[DiffRow]]:
    if not (change.before and change.after):
        return {}
    sides = change.before.model_dump(), change.after.model_dump()
    return {
        field: side_by_side(*(as_text(side[field], indent=2) for side in sides))
        for field in change.fields
    }
