"""Gives promotion what it reads, and shows what it would do."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from goldtrace_collector.curation.datasets import DatasetReader
from goldtrace_collector.curation.earlier_traces import EarlierTraces
from goldtrace_collector.curation.review_ledger import Reviews
from goldtrace_collector.curation.reviews import ReviewService
from goldtrace_collector.curation.stored import each_trace
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.services import Services
from goldtrace_curation.manifest import Entry
from goldtrace_curation.promotion import Reviewed
from goldtrace_curation.reviews import Review
from goldtrace_schemas.api.datasets import PromotionStep, StepKind
from goldtrace_schemas.case import Case
from goldtrace_schemas.trace import Trace

_ORDER: tuple[StepKind, ...] = ("removed", "changed", "added", "left_out")


class StoredSources:
    """The `Sources` of a promotion, with the reviews as they stood when this was made."""

    def __init__(self, services: Services, caller: Caller, reader: DatasetReader) -> None:
        self._services = services
        self._project = caller.project
        self._reviews = ReviewService(services, caller)
        self._reader = reader
        self._earlier = EarlierTraces(services, caller.project)
        with services.ledger.reading(caller.project, Reviews) as view:
            self.standings = dict(view.standings)
            self._made = list(view.made)
            self._erased = set(view.erased)

    def review(self, number: int) -> Review:
        return self._made[number - 1]

    def contents(self, histories: Mapping[str, Sequence[Review]]) -> dict[str, Reviewed]:
        kept = {each: reviews for each, reviews in histories.items() if each not in self._erased}
        return self._reviews.contents(kept)

    def traces(self, trace_ids: Sequence[str]) -> Iterator[tuple[str, Trace | None]]:
        return each_trace(self._services, self._project, trace_ids)

    def earlier(self, trace: Trace) -> Sequence[Trace]:
        return self._earlier(trace)

    def case(self, entry: Entry) -> Case | None:
        return self._reader.cases([entry]).get(entry)


def shown_steps(
    services: Services, project: str, steps: Sequence[PromotionStep], limit: int, first: set[str]
) -> list[PromotionStep]:
    """The first `limit` steps of each kind, with their traces' inputs."""
    seen: Counter[StepKind] = Counter()
    shown = []
    for step in sorted(
        steps,
        key=lambda step: (_ORDER.index(step.kind), step.trace_id not in first, not step.cautions),
    ):
        seen[step.kind] += 1
        if seen[step.kind] <= limit or step.trace_id in first:
            shown.append(step)
    inputs = services.traces.input_previews(project, [step.trace_id for step in shown])
    return [step.model_copy(update={"input_preview": inputs.get(step.trace_id)}) for step in shown]
