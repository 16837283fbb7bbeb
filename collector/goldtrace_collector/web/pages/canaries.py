"""Canaries: both arms, and the evidence that moves them."""

from fastapi import Response

from goldtrace_collector.canaries.service import CanaryService
from goldtrace_collector.canaries.wording import METRIC_NAMES, figure, is_measured, period
from goldtrace_collector.web.charts import towards_threshold
from goldtrace_collector.web.page import PAGE_SIZE, Offset, VisitDep, page_router
from goldtrace_schemas.canary import SHARES

router = page_router()

_TESTS = (
    ("harm", "Evidence of harm", "roll back"),
    ("safety", "Evidence of safety", "step up"),
)


@router.get("/canaries")
def list_canaries(visit: VisitDep, offset: Offset = 0) -> Response:
    statuses = CanaryService(visit.services, visit.caller).statuses()
    shown = statuses[offset:][:PAGE_SIZE]
    return visit.render("canaries.html", canaries=shown, total=len(statuses), offset=offset)


@router.get("/canaries/{name}")
def show_canary(name: str, visit: VisitDep, id: str | None = None) -> Response:
    canaries = CanaryService(visit.services, visit.caller)
    canary = canaries.status(name, id=id)
    charted = {k: label for k, label in METRIC_NAMES.items() if is_measured(canary.evidence, k)}
    history = canary.evidence.history
    drawn = [
        towards_threshold(
            title,
            [point.at for point in history],
            [
                (label, [getattr(point, test).get(metric) for point in history])
                for metric, label in charted.items()
            ],
            goal,
        )
        for test, title, goal in _TESTS
        if history
    ]
    return visit.render(
        "canary.html",
        canary=canary,
        others=canaries.statuses(name, but=canary.id),
        drawn=drawn,
        charted=charted,
        metrics=METRIC_NAMES,
        figure=figure,
        period=period,
        steps=SHARES,
    )
