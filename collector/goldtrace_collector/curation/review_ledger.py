"""Reviews as decisions, and where they leave each trace."""

from collections.abc import Iterable

from goldtrace_collector.log.ledger import Decision, Stamp, View
from goldtrace_curation.reviews import Review, Standing
from goldtrace_schemas.case import ReviewVerdict
from goldtrace_schemas.errors import ConflictError
from goldtrace_schemas.model import Model

_Given = tuple[str, ReviewVerdict | None, str, str]  # trace id, verdict, answer, content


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


class Marked(Decision):
    """A change of tags, a note or the critical mark, by someone who gives no verdict."""

    kind = "review.marked.v1"
    reviewer: str
    contents: list[tuple[str, str]]  # a trace's id, and the content that holds the marks


class ReviewsUndone(Decision):
    kind = "review.undone.v1"
    numbers: list[int]


class ReviewsErased(Decision):
    kind = "review.erased.v1"
    trace_ids: list[str]


class Reviews(View):
    decisions = (Reviewed, Marked, ReviewsUndone, ReviewsErased)

    def __init__(self) -> None:
        self.made: list[Review] = []  # review N is at N - 1, undone or not
        self.history: dict[str, list[Review]] = {}  # by trace, undone ones too
        self.standings: dict[str, Standing] = {}  # of traces with a verdict only
        self.undone: set[int] = set()
        self.erased: set[str] = set()
        self._actions: dict[str, list[list[Review]]] = {}

    def apply(self, decision: Decision, stamp: Stamp) -> None:
        match decision:
            case Reviewed():
                given = ((j.trace_id, j.verdict, j.answer, j.content) for j in decision.traces)
                self._add(decision.reviewer, given, decision.resolves, stamp)
            case Marked():
                marked = ((trace_id, None, "", content) for trace_id, content in decision.contents)
                self._add(decision.reviewer, marked, False, stamp)
            case ReviewsUndone():
                self._undo(decision.numbers)
            case ReviewsErased():
                self.erased.update(decision.trace_ids)

    def standing(self, trace_id: str) -> Standing:
        """The standing of any trace, also of one that has marks but no verdict."""
        return Standing.of(r for r in self.history.get(trace_id, []) if r.number not in self.undone)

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

    def _add(self, reviewer: str, given: Iterable[_Given], resolves: bool, stamp: Stamp) -> None:
        action = []
        for trace_id, verdict, answer, content in given:
            number = len(self.made) + 1
            review = Review(
                number, trace_id, reviewer, verdict, answer, content, resolves, stamp.at
            )
            self.made.append(review)
            action.append(review)
            self.history.setdefault(trace_id, []).append(review)
            self._restand(trace_id)
        self._actions.setdefault(reviewer, []).append(action)

    def _undo(self, numbers: list[int]) -> None:
        if self.undone.intersection(numbers):
            raise ConflictError("That review has just been undone.")
        self.undone.update(numbers)
        for trace_id in {self.made[number - 1].trace_id for number in numbers}:
            self._restand(trace_id)

    def _restand(self, trace_id: str) -> None:
        if (standing := self.standing(trace_id)).reviews:
            self.standings[trace_id] = standing
        else:
            self.standings.pop(trace_id, None)
