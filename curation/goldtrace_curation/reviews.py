"""What reviewers said of a trace, and the case that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from goldtrace_schemas.api.reviews import Remarks, ReviewStatus
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case, CaseReview, ReviewVerdict
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.json_reader import check_nesting
from goldtrace_schemas.trace import Trace

REGRESSION_TAG = "regression"


@dataclass(frozen=True, slots=True)
class Review:
    """The part of a review that is kept for good. Its remarks are content, and can be erased."""

    number: int  # its place among all of the project's reviews
    trace_id: str
    reviewer: str
    verdict: ReviewVerdict
    answer: str  # equal for reviews that agree
    content: str
    resolves: bool
    at: datetime


@dataclass(frozen=True, slots=True)
class Standing:
    """The reviews of one trace that count: each reviewer's last, oldest first."""

    reviews: tuple[Review, ...] = ()

    def after(self, review: Review) -> "Standing":
        others = [] if review.resolves else self.reviews
        return Standing((*(kept for kept in others if kept.reviewer != review.reviewer), review))

    @property
    def status(self) -> ReviewStatus:
        if not self.reviews:
            return "unreviewed"
        if len({review.answer for review in self.reviews}) > 1:
            return "disputed"
        return self.reviews[-1].verdict

    @property
    def accepted(self) -> bool:
        return self.status in ("approved", "corrected")

    @property
    def number(self) -> int:
        return self.reviews[-1].number


def settle_verdict(asked: ReviewVerdict, remarks: Remarks, trace: Trace) -> ReviewVerdict:
    """Giving a better answer is a correction, whichever key was pressed."""
    check_nesting(remarks.expected, "The expected output")
    if asked == "approved":
        return "approved" if remarks.expected in (None, trace.output) else "corrected"
    if remarks.expected is not None or remarks.expected_behavior:
        return "corrected"
    if asked == "corrected":
        raise GoldtraceError("A correction needs an expected output or an expected behaviour.")
    return "rejected"


def answer_of(verdict: ReviewVerdict, remarks: Remarks) -> str:
    if verdict != "corrected":
        return verdict
    return fingerprint(remarks.expected_behavior if remarks.expected is None else remarks.expected)


def case_from(trace: Trace, review: Review, remarks: Sequence[Remarks]) -> Case:
    """`remarks` are those of all who agree, oldest first; `review` is the last of them."""
    corrected = review.verdict == "corrected"
    tags = [*trace.tags, *(tag for each in remarks for tag in each.tags)]
    behaviors = [each.expected_behavior for each in remarks if each.expected_behavior]
    return Case(
        input=trace.input,
        expected=remarks[-1].expected if corrected else trace.output,
        expected_behavior=behaviors[-1] if behaviors else None,
        tags=list(dict.fromkeys([*tags, REGRESSION_TAG] if corrected else tags)),
        critical=any(each.critical for each in remarks),
        review=CaseReview(verdict=review.verdict, reviewer=review.reviewer, note=remarks[-1].note),
        recorded=trace.recording(),
    )
