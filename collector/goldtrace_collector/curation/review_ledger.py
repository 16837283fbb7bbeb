"""Reviews as decisions, and where they leave each trace."""

from functools import reduce

from goldtrace_collector.log.ledger import Decision, Stamp, View
from goldtrace_curation.reviews import Review, Standing
from goldtrace_schemas.case import ReviewVerdict
from goldtrace_schemas.errors import ConflictError
from goldtrace_schemas.model import Model


class Judged(Model):
    trace_id: str
    verdict: ReviewVerdict
    answer: str
    content: str


class Reviewed(Decision):
    kind = "review.given.v1"
    reviewer: str
    traces: list[Judged]
    resolves: bool = False


class ReviewsUndone(Decision):
    kind = "review.undone.v1"
    numbers: list[int]


class ReviewsErased(Decision):
    kind = "review.erased.v1"
    trace_ids: list[str]


class Reviews(View):
    decisions = (Reviewed, ReviewsUndone, ReviewsErased)

    def __init__(self) -> None:
        self.made: list[Review] = []  # review N is at N - 1, undone or not
        self.history: dict[str, list[Review]] = {}  # by trace, undone ones too
        self.standings: dict[str, Standing] = {}  # of reviewed traces only
        self.undone: set[int] = set()
        self.erased: set[str] = set()
        self._actions: dict[str, list[list[Review]]] = {}

    def apply(self, decision: Decision, stamp: Stamp) -> None:
        match decision:
            case Reviewed():
                self._add(decision, stamp)
            case ReviewsUndone():
                self._undo(decision.numbers)
            case ReviewsErased():
                self.erased.update(decision.trace_ids)

    def last_action(self, reviewer: str, trace_id: str | None) -> list[Review]:
        """What an undo takes back: the reviewer's last command, or their last word on a trace."""
        for action in reversed(self._actions.get(reviewer, [])):
            if found := [
                review
                for review in action
                if review.number not in self.undone and trace_id in (None, review.trace_id)
            ]:
                return found
        return []

    def _add(self, decision: Reviewed, stamp: Stamp) -> None:
        action = []
        for judged in decision.traces:
            review = Review(
                number=len(self.made) + 1,
                reviewer=decision.reviewer,
                resolves=decision.resolves,
                at=stamp.at,
                **dict(judged),
            )
            self.made.append(review)
            action.append(review)
            self.history.setdefault(review.trace_id, []).append(review)
            standing = self.standings.get(review.trace_id, Standing())
            self.standings[review.trace_id] = standing.after(review)
        self._actions.setdefault(decision.reviewer, []).append(action)

    def _undo(self, numbers: list[int]) -> None:
        if self.undone.intersection(numbers):
            raise ConflictError("That review has just been undone.")
        self.undone.update(numbers)
        for trace_id in {self.made[number - 1].trace_id for number in numbers}:
            left = [review for review in self.history[trace_id] if review.number not in self.undone]
            if left:
                self.standings[trace_id] = reduce(Standing.after, left, Standing())
            else:
                del self.standings[trace_id]
