"""Versioned datasets. A `reference` is `name` for the newest version, or `name@version`."""

from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from goldtrace_collector.api.access import Reader, Writer
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.responses import AsciiJsonResponse
from goldtrace_collector.api.routing import PagingDep, public_router
from goldtrace_collector.curation.coverage import coverage_of
from goldtrace_collector.curation.dataset_writer import DatasetWriter
from goldtrace_collector.curation.datasets import DatasetReader, describe
from goldtrace_collector.curation.reviews import MAX_TRACES_AT_ONCE, Reviewer, ReviewService
from goldtrace_collector.request_model import RequestModel
from goldtrace_curation.formats.jsonl import decode_cases
from goldtrace_curation.formats.rows import check_size
from goldtrace_schemas.api.datasets import (
    CaseList,
    Coverage,
    DatasetChange,
    DatasetDetail,
    DatasetDiff,
    DatasetList,
    PromotionPreview,
    Selection,
    VersionList,
)
from goldtrace_schemas.case import Action
from goldtrace_schemas.json_size import require_few_values
from goldtrace_schemas.model import Model

router = public_router("Datasets", "/datasets", default_response_class=AsciiJsonResponse)

_JSON_LINES = "application/jsonl"
_JSON_LINES_BODY: dict[str, Any] = {"content": {_JSON_LINES: {"schema": {"type": "string"}}}}


class Authored(RequestModel):
    author: Reviewer | None = None


class PreviewRequest(Selection, RequestModel):
    """What is left out stays as it was at the last promotion. An empty tag drops the filter."""

    trace_ids: list[str] | None = Field(
        default=None,
        max_length=MAX_TRACES_AT_ONCE,
        description="Considers only these traces, this once.",
    )


class PromoteRequest(PreviewRequest, Authored):
    plan: str | None = Field(
        default=None, description="From a preview. If that no longer holds, nothing is promoted."
    )


class CaseEdit(Model):
    """Fields that are left out stay as they are."""

    input: Any = None
    expected: Any = None
    expected_any: list[Any] = Field(default_factory=list)
    expected_behavior: str | None = None
    expected_actions: list[Action] | None = None
    checks: list[dict[str, Any]] = Field(default_factory=list)
    tags: list[str] = Field(default_factory=list)
    critical: bool = False
    metadata: dict[str, Any] = Field(default_factory=dict)


class ChangeRequest(Authored):
    version: int | None = Field(
        default=None,
        ge=1,
        description="The version that the author saw. The request is refused if it would undo a "
        "change that someone has made since.",
    )


class EditRequest(ChangeRequest):
    id: str
    changes: CaseEdit


class RemoveRequest(ChangeRequest):
    ids: list[str] = Field(min_length=1)


@router.get("")
def list_datasets(services: ServicesDep, caller: Reader) -> DatasetList:
    newest = DatasetReader(services, caller.project).newest()
    return DatasetList(datasets=[describe(version) for version in newest])


@router.get("/{reference}")
def get_dataset(reference: str, services: ServicesDep, caller: Reader) -> DatasetDetail:
    return DatasetReader(services, caller.project).detail(reference)


@router.get("/{name}/versions")
def list_versions(name: str, services: ServicesDep, caller: Reader) -> VersionList:
    reader = DatasetReader(services, caller.project)
    versions = reader.versions(reader.find(name).added.name)
    return VersionList(versions=[describe(each) for each in reversed(versions)])


@router.get("/{reference}/cases")
def list_cases(
    reference: str,
    services: ServicesDep,
    caller: Reader,
    paging: PagingDep,
    case_id: Annotated[str | None, Query(alias="id")] = None,
) -> CaseList:
    reader = DatasetReader(services, caller.project)
    page = reader.page(reference, case_id, paging.limit, paging.offset)
    return CaseList(**dict(page), next_cursor=paging.next_cursor(page.total))


@router.get("/{reference}/coverage", include_in_schema=False)
def compare_with_traffic(reference: str, services: ServicesDep, caller: Reader) -> Coverage:
    """The kinds of input in recent traffic, and how many cases the version has of each."""
    return coverage_of(services, caller.project, reference)


@router.get("/{reference}/diff", include_in_schema=False)
def diff_versions(
    reference: str,
    services: ServicesDep,
    caller: Reader,
    paging: PagingDep,
    against: Annotated[str | None, Query(description="By default, the version before.")] = None,
) -> DatasetDiff:
    """What changed on the way from `against` to this version."""
    reader = DatasetReader(services, caller.project)
    return reader.diff(reference, against, paging.limit, paging.offset)


@router.get("/{reference}/export", response_class=Response, responses={200: _JSON_LINES_BODY})
def export_cases(reference: str, services: ServicesDep, caller: Reader) -> Response:
    """One case on each line. Erased cases are left out."""
    exported = DatasetReader(services, caller.project).export(reference)
    return Response(exported, media_type=_JSON_LINES)


@router.post("/{name}/import", openapi_extra={"requestBody": _JSON_LINES_BODY})
async def import_cases(
    name: str,
    request: Request,
    services: ServicesDep,
    caller: Writer,
    replace: Annotated[bool, Query(description="Removes the cases that the body lacks.")] = False,
    author: Reviewer | None = None,
) -> DatasetChange:
    """Adds cases, and updates those whose ids are there already. All or nothing."""
    writer = DatasetWriter(services, caller, name, author)
    check_size(int(request.headers.get("content-length", 0)), "The request")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        check_size(len(body), "The request")
    await run_in_threadpool(require_few_values, bytes(body), "The request")
    cases = await run_in_threadpool(decode_cases, bytes(body), "The request")
    return await run_in_threadpool(writer.merge, cases, replace=replace)


@router.post("/{name}/promote")
def promote_reviewed_traces(
    name: str, services: ServicesDep, caller: Writer, body: PromoteRequest | None = None
) -> DatasetChange:
    """Puts approved and corrected traces in the next version, and takes rejected ones out."""
    body = body or PromoteRequest()
    writer = DatasetWriter(services, caller, name, body.author)
    return writer.promote(body, _whole_ids(body, ReviewService(services, caller)), body.plan)


@router.post("/{name}/promote/preview")
def preview_promotion(
    name: str,
    services: ServicesDep,
    caller: Writer,
    body: PreviewRequest | None = None,
    limit: Annotated[int, Query(ge=0, le=MAX_TRACES_AT_ONCE)] = 50,
) -> PromotionPreview:
    """Says what a promotion would add, change, remove and leave out, and why. Changes nothing."""
    body = body or PreviewRequest()
    only = _whole_ids(body, ReviewService(services, caller))
    return DatasetWriter(services, caller, name, None).preview(body, only, limit)


def _whole_ids(body: PreviewRequest, reviews: ReviewService) -> list[str] | None:
    return None if body.trace_ids is None else [reviews.whole_id(each) for each in body.trace_ids]


@router.post("/{name}/edit")
def edit_case(name: str, body: EditRequest, services: ServicesDep, caller: Writer) -> DatasetChange:
    changes = body.changes.model_dump(include=body.changes.model_fields_set)
    return DatasetWriter(services, caller, name, body.author).edit(body.id, changes, body.version)


@router.post("/{name}/remove")
def remove_cases(
    name: str, body: RemoveRequest, services: ServicesDep, caller: Writer
) -> DatasetChange:
    return DatasetWriter(services, caller, name, body.author).remove(body.ids, body.version)
