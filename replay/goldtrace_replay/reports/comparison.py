"""One case's baseline and candidate, side by side."""

import difflib
import json
import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile, zip_longest

from goldtrace_evaluators.conversation import conversation_of
from goldtrace_evaluators.text import UNSPACED
from goldtrace_replay.reports.calls import CallRow, Segment, call_rows, merged
from goldtrace_replay.reports.wording import needing_attention
from goldtrace_schemas.attempt import Arm, Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.run import CaseResult, Run
from goldtrace_schemas.score import Score
from goldtrace_schemas.trace import Message
from goldtrace_schemas.wording import as_text

# difflib is quadratic. Between the first difference and the last, it passes over the commonest
# words of a long stretch, and a still longer one is marked whole.
_MAX_EXACT_ITEMS = 300
MAX_DIFFED_ITEMS = 2_000
MAX_SHOWN_CHARS = 20_000

_WORD = re.compile(rf"(?:[^\W{UNSPACED}]+|\S)\s*|\s+")  # with the space that follows it


@dataclass(frozen=True)
class DiffRow:
    left: list[Segment]
    right: list[Segment]
    changed: bool


@dataclass(frozen=True)
class Comparison:
    result: CaseResult
    case: Case | None
    baseline: Attempt | None
    candidate: Attempt | None  # the worst of the case's attempts
    attempts: int
    failed_attempts: int

    @property
    def input_line(self) -> str:
        """An object's values without its keys, which would take up most of a line."""
        given = self.case.input if self.case else ""
        return " · ".join(map(as_text, given.values() if isinstance(given, dict) else [given]))

    @property
    def output_line(self) -> str:
        """Empty for a run that did not end well, whose error is the case's reason."""
        attempt = self.candidate
        return as_text(attempt.recording.output) if attempt and attempt.status == "ok" else ""

    def earlier_turns(self) -> list[Message]:
        return conversation_of(self.case) if self.case else []

    def calls(self, width: int = 2_000, most: int = 100) -> list[CallRow]:
        """Set the shown attempt's calls beside the approved ones, unless another's were wrong."""
        scores = self.candidate.scores.values() if self.candidate else ()
        own = max((each for each in scores if each.calls), key=_is_wrong, default=None)
        pairs = (
            own.calls if own and (_is_wrong(own) or not self.result.calls) else self.result.calls
        )
        return call_rows(pairs, width, most)

    def rows(self) -> list[DiffRow]:
        return side_by_side(output_text(self.baseline), output_text(self.candidate))


def comparisons(run: Run) -> Iterator[Comparison]:
    """Worst first."""
    cases = {case.id: case for case in run.dataset_cases}
    attempts: dict[tuple[str, Arm], list[Attempt]] = defaultdict(list)
    for attempt in run.draws:
        if not attempt.rerun:
            attempts[attempt.case_id, attempt.arm].append(attempt)
    for result in run.cases:
        candidates = attempts[result.id, "candidate"]
        yield Comparison(
            result=result,
            case=cases.get(result.id),
            baseline=min(attempts[result.id, "baseline"], key=_badness, default=None),
            candidate=max(candidates, key=_badness, default=None),
            attempts=len(candidates),
            failed_attempts=sum(_badness(attempt)[0] > 0 for attempt in candidates),
        )


def worst_cases(run: Run, most: int) -> list[Comparison]:
    return list(islice(comparisons(run), min(most, len(needing_attention(run)))))


def output_text(attempt: Attempt | None) -> str:
    if attempt is None:
        return ""
    recording = attempt.recording
    if attempt.status != "ok":
        text = f"{attempt.status}: {recording.error}"
    elif isinstance(recording.output, dict):
        text = json.dumps(recording.output, ensure_ascii=False, indent=2, sort_keys=True)
    else:
        text = as_text(recording.output, indent=2)
    if len(text) > MAX_SHOWN_CHARS:
        return f"{text[:MAX_SHOWN_CHARS]}\n… and {len(text) - MAX_SHOWN_CHARS:,} more characters"
    return text


def side_by_side(before: str, after: str) -> list[DiffRow]:
    rows = []
    for same, left, right in _matched(before.splitlines(), after.splitlines()):
        for old, new in zip_longest(left, right, fillvalue=""):
            if same or old == new:
                rows.append(DiffRow([(old, False)], [(new, False)], changed=False))
            else:
                rows.append(_marked_words(old, new))
    return rows


def _marked_words(old: str, new: str) -> DiffRow:
    runs = list(_matched(_WORD.findall(old), _WORD.findall(new)))
    return DiffRow(
        left=merged(each for same, left, _ in runs for each in _segments("".join(left), same)),
        right=merged(each for same, _, right in runs for each in _segments("".join(right), same)),
        changed=True,
    )


def _segments(text: str, same: bool) -> list[Segment]:
    """The space after a changed word is not marked with it."""
    word = text if same or text.isspace() else text.rstrip()
    return [each for each in [(word, not same), (text[len(word) :], False)] if each[0]]


def _matched(
    left: Sequence[str], right: Sequence[str]
) -> Iterator[tuple[bool, Sequence[str], Sequence[str]]]:
    """Yield each stretch of both sides, and whether it is the same on both."""
    head = _shared_length(left, right)
    tail = _shared_length(left[head:][::-1], right[head:][::-1])
    old, new = left[head : len(left) - tail], right[head : len(right) - tail]
    yield True, left[:head], right[:head]
    if max(len(old), len(new)) > MAX_DIFFED_ITEMS:
        yield False, old, new
    else:
        matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > _MAX_EXACT_ITEMS)
        for tag, old_from, old_to, new_from, new_to in matcher.get_opcodes():
            yield tag == "equal", old[old_from:old_to], new[new_from:new_to]
    yield True, left[len(left) - tail :], right[len(right) - tail :]


def _shared_length(left: Sequence[str], right: Sequence[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(operator.eq, left, right)))


def _is_wrong(score: Score) -> bool:
    return score.status == "fail"


def _badness(attempt: Attempt) -> tuple[int, int, float]:
    statuses = [score.status for score in attempt.scores.values()]
    crashed = attempt.status in ("error", "timeout", "crash")
    unknown = (attempt.status != "ok") + statuses.count("unscored")
    points = sum(score.value or 0 for score in attempt.scores.values())
    return crashed + statuses.count("fail"), unknown, -points
