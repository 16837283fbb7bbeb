"""Traces that ask for attention, grouped so that one repeated problem counts as one."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from goldtrace_schemas.api.reviews import Cause

_NEGATIVE_BELOW = 0.5
_FEWEST_FOR_OUTLIERS = 20
# field, how it is called and shown, and the least excess over the median that matters
_MEASURES = [
    ("latency_ms", "latency", "{:,.0f} ms", 500),
    ("cost_usd", "cost", "${:.4f}", 0.001),
    ("output_tokens", "output length", "{:,.0f} tokens", 100),
]
_PARTICULARS = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*")|\S*[\d@/]\S*""")


class Observed(NamedTuple):
    """What sampling knows of a trace. The names are those of a `TraceSummary`."""

    trace_id: str
    input_preview: str
    workflow: str | None = None
    error: str | None = None
    feedback_score: float | None = None
    latency_ms: float | None = None
    cost_usd: float | None = None
    output_tokens: int = 0


@dataclass
class Problem:
    cause: Cause
    reasons: dict[str, str] = field(default_factory=dict)  # by trace, the most telling first


def failures(traffic: Sequence[Observed]) -> list[Problem]:
    errors = {each.trace_id: each.error for each in traffic if each.error is not None}
    return _by_message("error", "It failed", errors)


def flagged(reasons: Mapping[str, str]) -> list[Problem]:
    return _by_message("flag", "Flagged", reasons)


def complaints(traffic: Sequence[Observed], clusters: Sequence[int]) -> list[Problem]:
    by_cluster: dict[int, Problem] = defaultdict(lambda: Problem("feedback"))
    for each, cluster in zip(traffic, clusters, strict=True):
        if each.feedback_score is not None and each.feedback_score < _NEGATIVE_BELOW:
            reason = f"It got negative feedback (score {each.feedback_score:g})"
            by_cluster[cluster].reasons[each.trace_id] = reason
    return list(by_cluster.values())


def outliers(traffic: Sequence[Observed]) -> Iterator[Problem]:
    by_workflow = defaultdict(list)
    for each in traffic:
        if each.error is None:
            by_workflow[each.workflow].append(each)
    for measure, called, shown, excess in _MEASURES:
        for peers in by_workflow.values():
            measured = [each for each in peers if getattr(each, measure)]
            if len(measured) < _FEWEST_FOR_OUTLIERS:
                continue
            values = np.array([getattr(each, measure) for each in measured], float)
            usual = np.median(values)
            # Such figures have long tails, so their spread is taken on a scale of ratios.
            spread = 1.4826 * np.median(np.abs(np.log(np.abs(values / usual))))
            limit = max(usual * np.exp(4.5 * spread), usual * 4, usual + excess)
            extreme = sorted(np.flatnonzero(values > limit), key=lambda row: -values[row])
            reasons = {
                measured[row].trace_id: f"Its {called} is unusual: {shown.format(values[row])}, "
                f"against a median of {shown.format(usual)}"
                for row in extreme
            }
            if reasons:
                yield Problem("outlier", reasons)


def _by_message(cause: Cause, lead: str, messages: Mapping[str, str]) -> list[Problem]:
    """Messages are one problem if they begin alike, apart from numbers, names and addresses."""
    by_start: dict[str, Problem] = defaultdict(lambda: Problem(cause))
    for trace_id, message in messages.items():
        line = " ".join(message[:200].split())
        start = " ".join(_PARTICULARS.sub("", line).split()[:4])[:40]
        by_start[start].reasons[trace_id] = f"{lead}: {line.rstrip('.')}"
    return sorted(by_start.values(), key=lambda problem: -len(problem.reasons))
