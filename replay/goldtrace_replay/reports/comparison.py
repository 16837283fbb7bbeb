"""One case's baseline and candidate, side by side."""

import difflib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

from goldtrace_evaluators.conversation import conversation_of
from goldtrace_replay.reports.wording import needing_attention
from goldtrace_schemas.attempt import Arm, Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.run import CaseResult, Run
from goldtrace_schemas.trace import Message
from goldtrace_schemas.wording import as_text

# difflib is quadratic, so longer texts are set side by side without marks.
MAX_DIFFED_ITEMS = 400
MAX_SHOWN_CHARS = 20_000

Segment = tuple[str, bool]  # text, and whether it differs from the other side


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
    runs = list(_matched(re.findall(r"\w+|\W", old), re.findall(r"\w+|\W", new)))
    return DiffRow(
        left=[("".join(left), not same) for same, left, _ in runs if left],
        right=[("".join(right), not same) for same, _, right in runs if right],
        changed=True,
    )


def _matched(
    left: Sequence[str], right: Sequence[str]
) -> Iterator[tuple[bool, Sequence[str], Sequence[str]]]:
    if max(len(left), len(right)) > MAX_DIFFED_ITEMS:
        yield False, left, right
        return
    matcher = difflib.SequenceMatcher(None, left, right)
    for tag, left_from, left_to, right_from, right_to in matcher.get_opcodes():
        yield tag == "equal", left[left_from:left_to], right[right_from:right_to]


def _badness(attempt: Attempt) -> tuple[int, int]:
    statuses = [score.status for score in attempt.scores.values()]
    crashed = attempt.status in ("error", "timeout", "crash")
    return crashed + statuses.count("fail"), (attempt.status != "ok") + statuses.count("unscored")
