"""Giving, reading and undoing reviews."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

from pydantic import Field, StringConstraints

from goldtrace_collector.curation.review_ledger import Judged, Reviewed, Reviews, ReviewsUndone
from goldtrace_collector.curation.stored import each_trace, require_content
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.request_model import RequestModel
from goldtrace_collector.services import Services
from goldtrace_collector.store.documents import StoredJson
from goldtrace_curation import promotion
from goldtrace_curation.reviews import Review, Standing, answer_of, settle_verdict
from goldtrace_schemas.api.reviews import (
    Remarks,
    ReviewPage,
    ReviewStatus,
    ShownReview,
    TraceReviews,
)
from goldtrace_schemas.case import ReviewVerdict
from goldtrace_schemas.errors import NotFoundError

MAX_TRACES_AT_ONCE = 10_000

Reviewer = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class ReviewRequest(Remarks, RequestModel):
    trace_ids: list[str] = Field(
        min_length=1, max_length=MAX_TRACES_AT_ONCE, description="Whole ids or unique prefixes."
    )
    verdict: ReviewVerdict = Field(description="With a better answer, any verdict is a correction.")
    reviewer: Reviewer
    resolve: bool = Field(default=False, description="Overrules the other reviewers.")


class _StoredReview(StoredJson):
    # Makes the content this trace's alone, so that erasing it spares other traces' reviews.
    trace_id: str
    workflow: str
    trace_tags: list[str]
    remarks: Remarks


class ReviewService:
    def __init__(self, services: Services, caller: Caller) -> None:
        self._services = services
        self._project = caller.project
        self._actor = caller.actor

    def give(self, request: ReviewRequest) -> list[TraceReviews]:
        """All or nothing: one unknown id, and no review is kept."""
        remarks = Remarks(**{name: getattr(request, name) for name in Remarks.model_fields})
        trace_ids = list(dict.fromkeys(map(self.whole_id, request.trace_ids)))
        verdicts, bodies = [], []
        for trace_id, trace in each_trace(self._services, self._project, trace_ids):
            if trace is None:
                raise NotFoundError(
                    f"No trace has the id {trace_id}, so nothing was reviewed. "
                    "`goldtrace traces list` shows the ids."
                )
            verdicts.append(settle_verdict(request.verdict, remarks, trace))
            stored = _StoredReview(
                trace_id=trace_id,
                workflow=trace.workflow or "",
                trace_tags=trace.tags,
                remarks=remarks,
            )
            bodies.append(stored.encode())
        hashes = self._services.content.put(self._project, bodies)
        judged = [
            Judged(
                trace_id=trace_id, verdict=verdict, answer=answer_of(verdict, remarks), content=at
            )
            for trace_id, verdict, at in zip(trace_ids, verdicts, hashes, strict=True)
        ]
        decision = Reviewed(reviewer=request.reviewer, traces=judged, resolves=request.resolve)
        self._services.ledger.decide(self._project, Reviews, decision, self._actor)
        return self.show(trace_ids)

    def undo(self, reviewer: str, trace_id: str | None) -> list[TraceReviews]:
        whole_id = self.whole_id(trace_id) if trace_id else None
        with self._services.ledger.reading(self._project, Reviews) as view:
            action = view.last_action(reviewer, whole_id)
        if not action:
            raise NotFoundError(f"{reviewer} has no review to undo.")
        decision = ReviewsUndone(numbers=[review.number for review in action])
        self._services.ledger.decide(self._project, Reviews, decision, self._actor)
        return self.show([review.trace_id for review in action])

    def page(self, status: ReviewStatus | None, limit: int, offset: int) -> ReviewPage:
        with self._services.ledger.reading(self._project, Reviews) as view:
            standings = list(view.standings.values())
        chosen = [standing for standing in standings if status in (None, standing.status)]
        chosen.sort(key=lambda standing: -standing.number)
        return ReviewPage(
            counts=Counter(standing.status for standing in standings),
            traces=self.show([each.reviews[-1].trace_id for each in chosen[offset:][:limit]]),
        )

    def show(self, trace_ids: Sequence[str]) -> list[TraceReviews]:
        with self._services.ledger.reading(self._project, Reviews) as view:
            standings = {each: view.standings.get(each, Standing()) for each in trace_ids}
            erased = view.erased.intersection(trace_ids)
            histories = {
                each: [r for r in view.history.get(each, []) if r.number not in view.undone]
                for each in trace_ids
            }
        stored = self._read(r for each in histories.keys() - erased for r in histories[each])
        previews = self._services.traces.input_previews(self._project, trace_ids)
        return [
            TraceReviews(
                trace_id=trace_id,
                input_preview=previews.get(trace_id),
                status=standing.status,
                reviews=[_shown(review, standing, stored) for review in histories[trace_id]],
                erased=trace_id in erased,
            )
            for trace_id, standing in standings.items()
        ]

    def contents(self, standings: Mapping[str, Standing]) -> dict[str, promotion.Reviewed]:
        stored = self._read(review for each in standings.values() for review in each.reviews)
        contents = {}
        for trace_id, standing in standings.items():
            given = [stored[review.content] for review in standing.reviews]
            tags = {tag for each in given for tag in [*each.trace_tags, *each.remarks.tags]}
            remarks = [each.remarks for each in given]
            contents[trace_id] = promotion.Reviewed(given[-1].workflow, tags, remarks)
        return contents

    def whole_id(self, given: str) -> str:
        """A whole id needs no trace, since reviews outlive traces."""
        if len(given) == 32:
            return given.lower()
        return self._services.traces.resolve(self._project, given)

    def _read(self, reviews: Iterable[Review]) -> dict[str, _StoredReview]:
        hashes = {review.content for review in reviews}
        bodies = require_content(self._services, self._project, hashes)
        return {at: _StoredReview.decode(body) for at, body in bodies.items()}


def _shown(review: Review, standing: Standing, stored: Mapping[str, _StoredReview]) -> ShownReview:
    remarks = stored[review.content].remarks if review.content in stored else Remarks()
    return ShownReview(
        reviewer=review.reviewer,
        verdict=review.verdict,
        at=review.at,
        counts=review in standing.reviews,
        **dict(remarks),
    )
