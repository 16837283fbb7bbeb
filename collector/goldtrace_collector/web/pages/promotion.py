"""The preview inside the dialog that promotes reviewed traces."""

import re

from fastapi import Response
from pydantic import Field, ValidationError

from goldtrace_collector.curation.dataset_writer import DatasetWriter
from goldtrace_collector.curation.datasets import DatasetReader
from goldtrace_collector.curation.reviews import ReviewService
from goldtrace_collector.store.conversations import turns_of
from goldtrace_collector.store.trace_filter import TraceFilter
from goldtrace_collector.web.page import Visit, VisitDep, page_router
from goldtrace_curation.selection import WorkflowNeededError
from goldtrace_schemas.api.datasets import Selection
from goldtrace_schemas.errors import GoldtraceError, describe_invalid
from goldtrace_schemas.model import Model

router = page_router()

_STEPS_OF_A_KIND = 200


class _Asked(Model):
    """What the dialog's fields hold. A field that nobody has touched is None."""

    name: str | None = None
    workflows: list[str] | None = None
    tag: str | None = None
    only: bool = Field(False, description="Leaves out every trace but those of the page.")
    # These say what the page behind the dialog shows.
    workflow: str | None = None
    trace: str | None = None
    conversation: str | None = None


@router.get("/promotion")
def preview_promotion(visit: VisitDep, request: str = "{}") -> Response:
    try:
        asked = _Asked.model_validate_json(request)
    except ValidationError as error:
        raise GoldtraceError(f"request: {describe_invalid(error)}") from error
    reader = DatasetReader(visit.services, visit.project)
    newest = sorted(reader.newest(), key=lambda version: version.at, reverse=True)
    kept = {version.added.name: reader.manifest(version).selection for version in newest}
    name = _likely_name(kept, asked.workflow) if asked.name is None else asked.name.strip()
    selection = _selection(kept.get(name, Selection()), asked)
    about = _traces_of_the_page(visit, asked)
    only = about if asked.only else None
    preview, problem, choices = None, None, []
    try:
        writer = DatasetWriter(visit.services, visit.caller, name, None)
        preview = writer.preview(selection, only, _STEPS_OF_A_KIND, first=about)
        selection = preview.selection
    except WorkflowNeededError as error:
        problem, choices = error.problem, error.choices
    except GoldtraceError as error:
        problem = str(error)
    return visit.render(
        "parts/promotion.html",
        names=list(kept),
        name=name,
        selection=selection,
        adopts=name in kept and not kept[name].workflows,
        only=only,
        statuses=ReviewService(visit.services, visit.caller).statuses(about),
        preview=preview,
        problem=problem,
        choices=choices,
    )


def _likely_name(kept: dict[str, Selection], workflow: str | None) -> str:
    """The dataset that changed last, among those for the page's workflow, or else a new name."""
    for name, selection in kept.items():
        if workflow is None or (selection.workflows and _takes(selection, workflow)):
            return name
    return re.sub("[^A-Za-z0-9_-]+", "-", workflow or "").strip("-_")[:64] or "golden"


def _selection(kept: Selection, asked: _Asked) -> Selection:
    workflows = kept.workflows if asked.workflows is None else asked.workflows
    if asked.workflows is None and asked.workflow is not None:
        is_taken = kept.workflows and _takes(kept, asked.workflow)
        workflows = kept.workflows if is_taken else [asked.workflow]
    return Selection(workflows=workflows, tag=kept.tag if asked.tag is None else asked.tag)


def _takes(selection: Selection, workflow: str) -> bool:
    return Selection(workflows=selection.workflows).takes(workflow, ())


def _traces_of_the_page(visit: Visit, asked: _Asked) -> list[str]:
    if asked.conversation is None:
        return [asked.trace] if asked.trace else []
    wanted = TraceFilter.model_validate({"conversation": asked.conversation})
    return [turn.trace_id for turn in turns_of(visit.services.traces, visit.project, wanted)]
