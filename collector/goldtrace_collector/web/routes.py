"""The web app's pages."""

from fastapi import APIRouter

from goldtrace_collector.web.pages import (
    assets,
    canaries,
    comparisons,
    conversations,
    datasets,
    overview,
    promotion,
    reference,
    reviews,
    runs,
    traces,
)

router = APIRouter()
for section in (
    assets,
    overview,
    traces,
    conversations,
    reviews,
    promotion,
    datasets,
    comparisons,  # Its paths would otherwise be taken for a run's.
    runs,
    canaries,
    reference,
):
    router.include_router(section.router)
