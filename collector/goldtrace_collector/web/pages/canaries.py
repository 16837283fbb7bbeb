"""Canaries: both arms, and the evidence that moves them."""

from fastapi import Response

from goldtrace_collector.canaries.service import CanaryService
from goldtrace_collector.canaries.wording import METRIC_NAMES, figure
from goldtrace_collector.web.charts import towards_threshold
from goldtrace_collector.web.page import VisitDep, page_router
from goldtrace_schemas.canary import SHARES

router = page_router()

_TESTS = (
    ("harm", "Evidence of harm", "roll back"),
    ("safety", "Evidence of safety", "step up"),
)


@router.get("/canaries")
def list_canaries(visit: VisitDep) -> Response:
    statuses = CanaryService(visit.services, visit.caller).statuses()
    return visit.render("canaries.html", canaries=statuses)


@router.get("/canaries/{name}")
def show_canary(name: str, visit: VisitDep) -> Response:
    canary = CanaryService(visit.services, visit.caller).status(name)
    history = canary.evidence.history
    drawn = [
        towards_threshold(
            title,
            [point.at for point in history],
            [
                (label, [getattr(point, test).get(metric) for point in history])
                for metric, label in METRIC_NAMES.items()
            ],
            goal,
        )
        for test, title, goal in _TESTS
        if history
    ]
    return visit.render(
        "canary.html", canary=canary, drawn=drawn, metrics=METRIC_NAMES, figure=figure, steps=SHARES
    )
