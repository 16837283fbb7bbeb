"""Giving, reading and undoing reviews."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

from pydantic import Field, StringConstraints

from goldtrace_collector.curation.review_ledger import (
    Judged,
    Marked,
    Reviewed,
    Reviews,
    ReviewsUndone,
)
from goldtrace_collector.curation.stored import each_trace, require_content
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.log.ledger import Decision
from goldtrace_collector.request_model import RequestModel
from goldtrace_collector.services import Services
from goldtrace_collector.store.documents import StoredJson
from goldtrace_curation import promotion
from goldtrace_curation.reviews import Marks, Review, Said, Standing, answer_of
from goldtrace_curation.revising import revise
from goldtrace_schemas.api.reviews import (
    Remarks,
    ReviewPage,
    ReviewStatus,
    Revision,
    ShownReview,
    TraceReviews,
)
from goldtrace_schemas.errors import ConflictError, NotFoundError

MAX_TRACES_AT_ONCE = 10_000
_MARK_FIELDS = {"note", "tags", "add_tags", "remove_tags", "critical", "remove_critical"}

Reviewer = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class ReviewRequest(Revision, RequestModel):
    trace_ids: list[str] = Field(
        min_length=1, max_length=MAX_TRACES_AT_ONCE, description="Whole ids or unique prefixes."
    )
    reviewer: Reviewer
    resolve: bool = Field(default=False, description="Overrules the other reviewers.")
    only_unreviewed: bool = Field(
        default=False, description="A trace that has a verdict keeps it, and gets only the marks."
    )
    seen: int | None = Field(
        default=None,
        description="The `number` of the last review that the reviewer saw, or 0. The request is "
        "refused if it would replace or overrule a later one.",
    )


class _StoredReview(StoredJson):
    # Makes the content this trace's alone, so that erasing it spares other traces' reviews.
    trace_id: str
    workflow: str
    trace_tags: list[str]
    remarks: Remarks
    removed_tags: list[str] = Field(default_factory=list)
    removed_critical: bool = False


class ReviewService:
    def __init__(self, services: Services, caller: Caller) -> None:
        self._services = services
        self._project = caller.project
        self._actor = caller.actor

    def give(self, request: ReviewRequest) -> list[TraceReviews]:
        """All or nothing: one unknown id, and no review is kept."""
        asked = list(dict.fromkeys(map(self.whole_id, request.trace_ids)))
        standings, erased = self._standings(asked)
        marks = Revision(**request.model_dump(include=request.model_fields_set & _MARK_FIELDS))
        settled = {t for t in asked if request.only_unreviewed and standings[t].reviews}
        trace_ids = [t for t in asked if t not in settled or any(dict(marks).values())]
        earlier = self.contents({t: standings[t].history for t in trace_ids if t not in erased})
        answers, bodies = [], []
        for trace_id, trace in each_trace(self._services, self._project, trace_ids):
            if trace is None:
                raise NotFoundError(
                    f"No trace has the id {trace_id}, so nothing was reviewed. "
                    "`goldtrace traces list` shows the ids."
                )
            history = earlier[trace_id].history if trace_id in earlier else []
            verdict, remarks = revise(
                trace, history, request.reviewer, marks if trace_id in settled else request
            )
            answers.append((verdict, answer_of(verdict, remarks)))
            _refuse_unseen(request, standings[trace_id], *answers[-1])
            stored = _StoredReview(
                trace_id=trace_id,
                workflow=trace.workflow or "",
                trace_tags=trace.tags,
                remarks=remarks,
                removed_tags=request.remove_tags,
                removed_critical=request.remove_critical,
            )
            bodies.append(stored.encode())
        hashes = self._services.content.put(self._project, bodies) if bodies else []
        judged, marked = [], []
        for trace_id, (verdict, answer), at in zip(trace_ids, answers, hashes, strict=True):
            if verdict is None:
                marked.append((trace_id, at))
            else:
                judged.append(Judged(trace_id=trace_id, verdict=verdict, answer=answer, content=at))
        if judged:
            self._decide(
                Reviewed(reviewer=request.reviewer, traces=judged, resolves=request.resolve)
            )
        if marked:
            self._decide(Marked(reviewer=request.reviewer, contents=marked))
        return self.show(asked)

    def undo(self, reviewer: str, trace_id: str | None) -> list[TraceReviews]:
        whole_id = self.whole_id(trace_id) if trace_id else None
        with self._services.ledger.reading(self._project, Reviews) as view:
            action = view.last_action(reviewer, whole_id)
        if not action:
            raise NotFoundError(f"{reviewer} has no review to undo.")
        self._decide(ReviewsUndone(numbers=[review.number for review in action]))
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
        standings, erased = self._standings(trace_ids)
        held = self.contents({t: each.history for t, each in standings.items() if t not in erased})
        previews = self._services.traces.input_previews(self._project, trace_ids)
        shown = []
        for trace_id, standing in standings.items():
            blank = [Said(review, Remarks()) for review in standing.history]
            history = held[trace_id].history if trace_id in held else blank
            marks = Marks.of(history)
            shown.append(
                TraceReviews(
                    trace_id=trace_id,
                    input_preview=previews.get(trace_id),
                    status=standing.status,
                    reviews=[_shown(said, standing) for said in history],
                    tags=marks.tags,
                    critical=marks.critical,
                    erased=trace_id in erased,
                )
            )
        return shown

    def statuses(self, trace_ids: Iterable[str]) -> dict[str, ReviewStatus]:
        """Unlike `show`, this reads nothing from the store."""
        with self._services.ledger.reading(self._project, Reviews) as view:
            return {each: view.standings.get(each, Standing()).status for each in trace_ids}

    def contents(self, histories: Mapping[str, Sequence[Review]]) -> dict[str, promotion.Reviewed]:
        """Reads what the reviews say, by trace. Traces with no review are left out."""
        stored = self._read(review for history in histories.values() for review in history)
        contents = {}
        for trace_id, history in histories.items():
            if given := [(review, stored[review.content]) for review in history]:
                said = [
                    Said(r, it.remarks, it.removed_tags, it.removed_critical) for r, it in given
                ]
                last = given[-1][1]
                contents[trace_id] = promotion.Reviewed(last.workflow, last.trace_tags, said)
        return contents

    def whole_id(self, given: str) -> str:
        """A whole id needs no trace, since reviews outlive traces."""
        if len(given) == 32:
            return given.lower()
        return self._services.traces.resolve(self._project, given)

    def _standings(self, trace_ids: Sequence[str]) -> tuple[dict[str, Standing], set[str]]:
        """Each trace's standing, and the traces whose remarks were erased."""
        with self._services.ledger.reading(self._project, Reviews) as view:
            return {t: view.standing(t) for t in trace_ids}, view.erased.intersection(trace_ids)

    def _decide(self, decision: Decision) -> None:
        self._services.ledger.decide(self._project, Reviews, decision, self._actor)

    def _read(self, reviews: Iterable[Review]) -> dict[str, _StoredReview]:
        hashes = {review.content for review in reviews}
        bodies = require_content(self._services, self._project, hashes)
        return {at: _StoredReview.decode(body) for at, body in bodies.items()}


def _refuse_unseen(
    request: ReviewRequest, standing: Standing, verdict: str | None, answer: str
) -> None:
    """A review that merely disagrees with an unseen one is let through, since both are kept."""
    if request.seen is None or verdict is None:
        return
    for review in standing.reviews:
        is_replaced = request.resolve or review.reviewer == request.reviewer
        if is_replaced and review.number > request.seen and review.answer != answer:
            raise ConflictError(
                f"{review.reviewer} has {review.verdict} this trace since you opened it, so "
                "nothing was saved. Read that review, then save again to replace it."
            )


def _shown(said: Said, standing: Standing) -> ShownReview:
    review = said.review
    return ShownReview(
        number=review.number,
        reviewer=review.reviewer,
        verdict=review.verdict,
        at=review.at,
        counts=review in standing.reviews,
        **dict(said.remarks),
    )
