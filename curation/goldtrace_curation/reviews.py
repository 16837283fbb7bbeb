"""What reviewers said of a trace, and the case that follows from it.

A review has two parts. Its *answer* is the verdict and, in a correction, what would have been
right; reviewers can disagree about that. Its *marks* are tags, a note and the critical mark; those
of all reviewers add up, and stay until someone removes them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce

from goldtrace_schemas.api.reviews import Remarks, ReviewStatus
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Action, Case, CaseReview, ReviewVerdict
from goldtrace_schemas.trace import Recording, Trace

REGRESSION_TAG = "regression"
ANSWER_FIELDS = ("expected", "expected_behavior", "expected_actions")


@dataclass(frozen=True, slots=True)
class Review:
    """The part of a review that is kept for good. Its remarks are content, and can be erased."""

    number: int  # its place among all of the project's reviews
    trace_id: str
    reviewer: str
    verdict: ReviewVerdict | None  # None for a review that only changes marks
    answer: str  # equal for reviews that agree
    content: str
    resolves: bool
    at: datetime


@dataclass(frozen=True, slots=True)
class Standing:
    """Where the reviews of one trace leave it."""

    # These are the verdicts that count: each reviewer's last, oldest first.
    reviews: tuple[Review, ...] = ()
    # This is every review that was not undone, oldest first.
    history: tuple[Review, ...] = ()

    @classmethod
    def of(cls, history: Iterable[Review]) -> "Standing":
        return reduce(cls.after, history, cls())

    def after(self, review: Review) -> "Standing":
        history = (*self.history, review)
        if review.verdict is None:
            return Standing(self.reviews, history)
        others = [] if review.resolves else self.reviews
        kept = (each for each in others if each.reviewer != review.reviewer)
        return Standing((*kept, review), history)

    def verdict_by(self, reviewer: str) -> Review | None:
        return next((each for each in self.reviews if each.reviewer == reviewer), None)

    @property
    def status(self) -> ReviewStatus:
        if len({review.answer for review in self.reviews}) > 1:
            return "disputed"
        return (self.reviews[-1].verdict if self.reviews else None) or "unreviewed"

    @property
    def accepted(self) -> bool:
        return self.status in ("approved", "corrected")

    @property
    def number(self) -> int:
        """The number of the last review, or 0 if there is none."""
        return self.history[-1].number if self.history else 0


@dataclass(frozen=True)
class Said:
    """A review, together with its content."""

    review: Review
    remarks: Remarks
    # A reviewer can take off marks that others made.
    removed_tags: Sequence[str] = ()
    removed_critical: bool = False


@dataclass
class Marks:
    """The marks on a trace, by the reviewer who made them."""

    tags_by: dict[str, list[str]] = field(default_factory=dict)
    critical_by: dict[str, bool] = field(default_factory=dict)
    note_by: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def of(cls, history: Iterable[Said]) -> "Marks":
        marks = cls()
        for said in history:
            name = said.review.reviewer
            for other, tags in marks.tags_by.items():
                marks.tags_by[other] = [tag for tag in tags if tag not in said.removed_tags]
            if said.removed_critical:
                marks.critical_by.clear()
            marks.tags_by[name] = said.remarks.tags
            marks.critical_by[name] = said.remarks.critical
            marks.note_by[name] = said.remarks.note
        return marks

    @property
    def tags(self) -> list[str]:
        return list(dict.fromkeys(tag for tags in self.tags_by.values() for tag in tags))

    @property
    def critical(self) -> bool:
        return any(self.critical_by.values())

    @property
    def note(self) -> str | None:
        """All the notes. Where they differ, each is given with its author."""
        notes = {name: note for name, note in self.note_by.items() if note}
        if len(set(notes.values())) > 1:
            return "\n".join(f"{name}: {note}" for name, note in notes.items())
        return next(iter(notes.values()), None)


def recorded_actions(recording: Recording) -> list[Action]:
    """What a run did: the writes that succeeded."""
    return [
        Action(name=call.name, arguments=call.arguments)
        for call in recording.tool_calls
        if call.writes and call.error is None
    ]


def actions_key(actions: Iterable[Action]) -> list[str]:
    """Is equal for the same actions in any order."""
    return sorted(fingerprint(action.model_dump()) for action in actions)


def answer_of(verdict: ReviewVerdict | None, remarks: Remarks) -> str:
    """Is equal for reviews that agree. A behaviour in words counts only where it stands alone."""
    if verdict != "corrected":
        return verdict or ""
    if remarks.expected_actions is not None:
        return fingerprint([remarks.expected, actions_key(remarks.expected_actions)])
    return fingerprint(remarks.expected_behavior if remarks.expected is None else remarks.expected)


def agreed_answer(history: Sequence[Said]) -> Remarks:
    """The answer of the verdicts that count, which must agree. It holds no marks."""
    counting = Standing.of(said.review for said in history).reviews
    given = [said.remarks for said in reversed(history) if said.review in counting]
    return Remarks(
        expected=given[0].expected if given else None,
        expected_behavior=next((r.expected_behavior for r in given if r.expected_behavior), None),
        expected_actions=next(
            (r.expected_actions for r in given if r.expected_actions is not None), None
        ),
    )


def case_from(trace: Trace, history: Sequence[Said]) -> Case:
    """The case that an accepted trace makes, given its reviews, oldest first.

    A corrected trace's recorded actions are not approved, so its case expects actions only if a
    reviewer named them.
    """
    last = Standing.of(said.review for said in history).reviews[-1]
    corrected = last.verdict == "corrected"
    answer, marks = agreed_answer(history), Marks.of(history)
    return Case(
        input=trace.input,
        expected=answer.expected if corrected else trace.output,
        expected_behavior=answer.expected_behavior,
        expected_actions=answer.expected_actions,
        tags=list(dict.fromkeys([*trace.tags, *marks.tags, *[REGRESSION_TAG] * corrected])),
        critical=marks.critical,
        review=CaseReview(
            verdict="corrected" if corrected else "approved",
            reviewer=last.reviewer,
            note=marks.note,
        ),
        recorded=trace.recording(),
    )
