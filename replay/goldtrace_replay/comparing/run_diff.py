"""How each case moved from one stored run to another."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from goldtrace_replay.baselines.frozen import scored_content
from goldtrace_replay.comparing.changes import changes_between
from goldtrace_replay.comparing.contrast import contrast, level_for
from goldtrace_replay.comparing.figures import Measure, figures_of, main_attempts
from goldtrace_replay.comparing.table import cost_text
from goldtrace_replay.gate.evidence import value_of
from goldtrace_replay.gate.units import unit_of
from goldtrace_replay.reports.comparison import (
    Comparison,
    DiffRow,
    comparisons,
    output_text,
    side_by_side,
)
from goldtrace_schemas.run import Run
from goldtrace_schemas.wording import amount

# Each group's key in JSON, and its heading. A case is in exactly one.
GROUPS = {
    "broken": "Broken",
    "fixed": "Fixed",
    "still_failing": "Still failing",
    "flaky": "Flaky",
    "lower": "Scored lower",
    "higher": "Scored higher",
    "unscored": "Unscored in one",
    "edited": "Edited in between",
    "added": "Only in the second",
    "removed": "Only in the first",
    "still_passing": "Still passing",
}


@dataclass(frozen=True)
class Move:
    id: str
    before: Comparison | None
    after: Comparison | None
    numbers: dict[str, tuple[float, float]]  # the means before and after, of those that moved

    @property
    def about(self) -> Comparison:
        either = self.after or self.before
        assert either
        return either

    @property
    def group(self) -> str:
        if not self.before or not self.after:
            return "removed" if self.before else "added"
        old, new = self.before.case, self.after.case
        if old and new and old != new and scored_content(old) != scored_content(new):
            return "edited"
        match self.before.result.status, self.after.result.status:
            case ("unscored", _) | (_, "unscored"):
                return "unscored"
            case "pass", "pass" if self.numbers:
                return "lower" if any(b < a for a, b in self.numbers.values()) else "higher"
            case "pass", "pass":
                return "still_passing"
            case "pass", "fail":
                return "broken"
            case "fail", "pass":
                return "fixed"
            case ("fail", _) | (_, "fail"):
                return "still_failing"
        return "flaky"

    @property
    def summary(self) -> str:
        if self.group in ("lower", "higher"):
            return ", ".join(
                f"{name} {amount(old, 'score')} → {amount(new, 'score')}"
                for name, (old, new) in self.numbers.items()
            )
        return " → ".join(_status(each) for each in (self.before, self.after) if each)

    @property
    def reason(self) -> str | None:
        reasons = (each.result.reason for each in (self.after, self.before) if each)
        return next(filter(None, reasons), None)

    def rows(self) -> list[DiffRow]:
        old, new = (output_text(s.candidate if s else None) for s in (self.before, self.after))
        return side_by_side(old, new)


def _status(shown: Comparison) -> str:
    status, failed = shown.result.status, shown.failed_attempts
    return (
        f"flaky ({failed} of {shown.attempts} failed)" if status == "flaky" and failed else status
    )


def _moved_numbers(before: Run, after: Run) -> dict[str, dict[str, tuple[float, float]]]:
    """By case, find the numbers that are lower in every attempt, or higher in every one."""
    seen: dict[tuple[str, str], tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    alike = [name for name, info in before.evaluators.items() if after.evaluators.get(name) == info]
    for side, run in enumerate((before, after)):
        for attempt in main_attempts(run):
            for name in alike:
                if (value := value_of(attempt, name)) is not None:
                    seen[attempt.case_id, name][side].append(value)
    moved: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    for (case_id, name), (old, new) in seen.items():
        if old and new and (max(new) < min(old) or max(old) < min(new)):
            moved[case_id][name] = fmean(old), fmean(new)
    return moved


class RunDiff:
    def __init__(self, before: Run, after: Run) -> None:
        self.before, self.after = before, after
        self.changes = changes_between(before, after)
        old, new = ({each.result.id: each for each in comparisons(run)} for run in (before, after))
        self.groups: dict[str, list[Move]] = {group: [] for group in GROUPS}
        numbers = _moved_numbers(before, after)
        for case_id in new | old:
            move = Move(case_id, old.get(case_id), new.get(case_id), numbers[case_id])
            self.groups[move.group].append(move)
        self._figures = [figures_of(run, run.evaluators) for run in (before, after)]

    def measures(self) -> list[tuple[str, ...]]:
        """Give a name, and the two runs' values."""
        figures = self._figures
        return [
            ("Pass rate", *(amount(each.quality.value, "rate") for each in figures)),
            *(
                (f"Mean {name}", *(amount(each.means[name].value, "score") for each in figures))
                for name in figures[0].means
                if name in figures[1].means
            ),
            ("Cost a call", *map(cost_text, figures)),
            ("Latency", *(amount(each.latency.value, "ms") for each in figures)),
        ]

    def headline(self) -> str:
        counts = [
            f"{len(moves):,} {GROUPS[group].lower()}"
            for group, moves in self.groups.items()
            if moves or group in ("broken", "fixed", "still_failing")
        ]
        return f"{', '.join(counts)}."

    def caution(self) -> str | None:
        """Say whether the pass rate moved beyond chance, unless the runs cannot be set together."""
        if any(change.what.startswith("evaluator ") for change in self.changes):
            return "The evaluators differ, so a case may have moved with no change in its output."
        edited = [move.about.case for move in self.groups["edited"]]
        gone = {unit_of(case) for case in edited if case}
        old, new = (
            Measure(None, {u: rate for u, rate in each.quality.by_unit.items() if u not in gone})
            for each in self._figures
        )
        found = contrast(new, old, level_for(2))
        if not found or not found.gap:
            return None
        way = "rise" if found.gap > 0 else "fall"
        if found.is_real:
            return f"The {way} in the pass rate is beyond chance."
        return f"Over all the cases, the {way} in the pass rate is too small to tell from chance."

    def as_json(self) -> dict[str, Any]:
        runs = {
            side: {"run": run.id, "candidate": run.candidate.reference, "verdict": run.verdict}
            for side, run in (("before", self.before), ("after", self.after))
        }
        cases = {group: [move.id for move in moves] for group, moves in self.groups.items()}
        return {**runs, "changed": [asdict(change) for change in self.changes], **cases}
