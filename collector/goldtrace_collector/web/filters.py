"""The filters that pages keep in their URL."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import ValidationError

from goldtrace_collector.store.trace_filter import TraceFilter
from goldtrace_collector.web.page import PAGE_SIZE, Visit
from goldtrace_schemas.errors import GoldtraceError, describe_invalid

PERIODS = {
    "1h": ("Last hour", timedelta(hours=1)),
    "24h": ("Last 24 hours", timedelta(days=1)),
    "7d": ("Last 7 days", timedelta(days=7)),
    "30d": ("Last 30 days", timedelta(days=30)),
    "90d": ("Last 90 days", timedelta(days=90)),
}
_MOST_CHOICES = 100


def trace_filter(query: Mapping[str, str]) -> TraceFilter:
    given: dict[str, Any] = {name: query[name] for name in query.keys() & TraceFilter.model_fields}
    if period := query.get("period"):
        if period not in PERIODS:
            raise GoldtraceError(f"period: choose one of {', '.join(PERIODS)}.")
        # A start that was typed is more exact than a period that was left chosen.
        given.setdefault("since", datetime.now(UTC) - PERIODS[period][1])
    try:
        return TraceFilter.model_validate(given | {"limit": PAGE_SIZE})
    except ValidationError as error:
        raise GoldtraceError(describe_invalid(error)) from error


def choices(visit: Visit) -> dict[str, dict[str, str]]:
    """Each menu's values and their labels."""
    ((workflows, versions),) = visit.services.traces.select(
        visit.project, f"topK({_MOST_CHOICES})(workflow), topK({_MOST_CHOICES})(version)"
    )
    return {
        "workflow": {name: name for name in sorted(workflows)},
        "version": {name: name for name in sorted(versions)},
        "period": {name: label for name, (label, _) in PERIODS.items()},
    }
