"""Traffic, errors, latency and cost over time, by workflow version."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import Field

from goldtrace_collector.store.trace_filter import TraceFilter
from goldtrace_collector.store.traces import TraceStore
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.model import Model

MAX_VERSIONS = 50
_MOST_BUCKETS = 72
_DAY = 86_400
_BUCKET_SECONDS = (1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 10_800, 21_600, 43_200, _DAY)
_DEFAULT_PERIOD = timedelta(days=30)

_FIGURES = {
    "traces": "count()",
    "errors": "count(error)",
    "median_latency_ms": "quantileExactInclusive(0.5)(latency_ms)",
    "p95_latency_ms": "quantileExactInclusive(0.95)(latency_ms)",
    "cost_usd": "sum(cost_usd)",
    "unpriced": "countIf(cost_usd IS NULL)",
}
_COLUMNS = ", ".join(_FIGURES.values())
_NO_TRAFFIC: list[Any] = [0, 0, None, None, None, 0]


class Figures(Model):
    traces: int
    errors: int
    median_latency_ms: float | None
    p95_latency_ms: float | None
    cost_usd: float | None = Field(description="Of the priced traces; null if none is.")
    unpriced: int = Field(description="Traces whose cost is unknown.")

    @property
    def error_rate(self) -> float | None:
        return self.errors / self.traces if self.traces else None

    @property
    def mean_cost_usd(self) -> float | None:
        return None if self.cost_usd is None else self.cost_usd / (self.traces - self.unpriced)


class Bucket(Figures):
    start: datetime


class VersionTraffic(Figures):
    workflow: str | None
    version: str | None
    buckets: list[Bucket] = Field(description="Oldest first; those with no trace are left out.")


class Overview(Figures):
    since: datetime
    until: datetime
    bucket_seconds: int
    versions: list[VersionTraffic] = Field(description=f"The {MAX_VERSIONS} busiest, in order.")


def overview_of(
    traces: TraceStore,
    project: str,
    workflow: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Overview:
    """Without `since`, the period closes in on the latest 30 days of traffic."""
    until = _within_store(until or datetime.now(UTC))
    if since is None:
        since, until = _fitted_period(traces, project, workflow, until)
    elif (since := _within_store(since)) >= until:
        raise GoldtraceError("`since` must be earlier than `until`, which is now unless given.")
    step = _bucket_seconds((until - since).total_seconds())
    where, parameters = TraceFilter(workflow=workflow, since=since, until=until).conditions()

    # One scan gives all three levels. `grouping` counts up as keys are left out.
    rows = traces.select(
        project,
        f"grouping(workflow, bucket), workflow, version, "
        f"intDiv(start_ns, {step * 10**9}) AS bucket, {_COLUMNS}",
        where,
        parameters,
        "GROUP BY GROUPING SETS ((workflow, version, bucket), (workflow, version), ()) "
        "ORDER BY bucket, count() DESC, workflow, version",
    )
    buckets, versions, total = defaultdict(list), [], _NO_TRAFFIC
    for level, name, version, number, *figures in rows:
        if level == 0:
            buckets[name, version].append((datetime.fromtimestamp(number * step, UTC), figures))
        elif level == 1:
            versions.append((name, version, figures))
        else:
            total = figures
    busiest = [
        VersionTraffic(
            workflow=name,
            version=version,
            buckets=[Bucket(start=start, **_named(each)) for start, each in buckets[name, version]],
            **_named(figures),
        )
        for name, version, figures in versions[:MAX_VERSIONS]
    ]
    return Overview(
        since=since, until=until, bucket_seconds=step, versions=busiest, **_named(total)
    )


def buckets_of_others(
    traces: TraceStore,
    project: str,
    workflow: str | None,
    overview: Overview,
    named: Sequence[VersionTraffic],
) -> list[Bucket]:
    """The figures over the overview's period of every version but the named ones, as one."""
    wanted = TraceFilter(workflow=workflow, since=overview.since, until=overview.until)
    where, parameters = wanted.conditions()
    step = overview.bucket_seconds
    rows = traces.select(
        project,
        f"intDiv(start_ns, {step * 10**9}) AS bucket, {_COLUMNS}",
        f"{where} AND NOT has(%(named)s, [ifNull(workflow, ''), ifNull(version, '')])",
        parameters | {"named": [[each.workflow or "", each.version or ""] for each in named]},
        "GROUP BY bucket ORDER BY bucket",
    )
    return [
        Bucket(start=datetime.fromtimestamp(number * step, UTC), **_named(figures))
        for number, *figures in rows
    ]


def _fitted_period(
    traces: TraceStore, project: str, workflow: str | None, until: datetime
) -> tuple[datetime, datetime]:
    def edges(since: datetime | None) -> list[datetime]:
        columns = "minOrNull(start_ns), maxOrNull(start_ns)"
        wanted = TraceFilter(workflow=workflow, since=since, until=until)
        (found,) = traces.select(project, columns, *wanted.conditions())
        return [until if ns is None else datetime.fromtimestamp(ns // 10**9, UTC) for ns in found]

    first, last = edges(None)
    if last - first > _DEFAULT_PERIOD:
        first, last = edges(last - _DEFAULT_PERIOD)
    return first, last + timedelta(seconds=1)


def _within_store(moment: datetime) -> datetime:
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return min(max(aware, datetime(1970, 1, 1, tzinfo=UTC)), datetime(2500, 1, 1, tzinfo=UTC))


def _bucket_seconds(period: float) -> int:
    least = period / _MOST_BUCKETS
    return next((step for step in _BUCKET_SECONDS if step >= least), _DAY * int(least / _DAY + 1))


def _named(row: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(_FIGURES, row, strict=True))
