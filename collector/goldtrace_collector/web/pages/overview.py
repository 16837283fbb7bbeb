"""The first page: how each workflow version is doing."""

from datetime import UTC, datetime, timedelta

from fastapi import Response

from goldtrace_collector.store.overview import Bucket, Overview, buckets_of_others, overview_of
from goldtrace_collector.web.charts import Chart, over_time
from goldtrace_collector.web.filters import choices, trace_filter
from goldtrace_collector.web.page import VisitDep, page_router
from goldtrace_schemas.wording import one_line

router = page_router()

_CHARTED_VERSIONS = 6
_MEASURES = (
    ("Traces", "traces", ""),
    ("Error rate", "error_rate", "rate"),
    ("Median latency", "median_latency_ms", "ms"),
    ("p95 latency", "p95_latency_ms", "ms"),
    ("Cost per priced trace", "mean_cost_usd", "usd"),
    ("Known cost", "cost_usd", "usd"),
)
_STACKED = ("traces", "cost_usd")


@router.get("/")
def overview(visit: VisitDep) -> Response:
    wanted = trace_filter(visit.query)
    figures = overview_of(
        visit.services.traces, visit.project, wanted.workflow, wanted.since, wanted.until
    )
    has_others = len(figures.versions) > _CHARTED_VERSIONS
    charted = figures.versions[: _CHARTED_VERSIONS - has_others]
    names = [one_line(f"{each.workflow or 'unnamed'} {each.version or ''}", 50) for each in charted]
    series = [each.buckets for each in charted]
    if has_others:
        names.append("Other")
        traces = visit.services.traces
        series.append(buckets_of_others(traces, visit.project, wanted.workflow, figures, charted))
    return visit.render(
        "overview.html",
        figures=figures,
        names=names,
        drawn=_charts(figures, names, series),
        step=timedelta(seconds=figures.bucket_seconds),
        choices=choices(visit),
    )


def _charts(figures: Overview, names: list[str], series: list[list[Bucket]]) -> dict[str, Chart]:
    """A chart of each measure, under the measure's name."""
    step = figures.bucket_seconds
    first = int(figures.since.timestamp()) // step * step
    starts = range(first, max(int(figures.until.timestamp()), first + 1), step)
    moments = [datetime.fromtimestamp(start, UTC) for start in starts]
    buckets = [{bucket.start: bucket for bucket in each} for each in series]
    return {
        measure: over_time(
            title,
            moments,
            [
                (name, [getattr(held[at], measure) if at in held else None for at in moments])
                for name, held in zip(names, buckets, strict=False)
            ],
            unit,
            bars=measure in _STACKED,
        )
        for title, measure, unit in _MEASURES
    }
