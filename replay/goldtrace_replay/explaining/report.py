"""The answer of `explain`, and how it reads in a terminal, as JSON and in the Markdown report."""

import re
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from goldtrace_replay.explaining.edits import Edit
from goldtrace_replay.explaining.search import Reason
from goldtrace_replay.reports.markdown import escaped
from goldtrace_schemas.wording import amount, counted, first_few

_REASONS = {
    "drift": "The baseline fails too today. That is drift at the provider, or in something else "
    "that both versions share, such as a variable or a package.",
    "older": "The starting commit fails too: either the provider drifted, or the cause is older.",
    "no_edits": "Nothing has changed since the starting commit: either the provider drifted, or "
    "the cause is older.",
    "passes": "The candidate passes now, so this was noise or has been fixed.",
    "noise": "Reruns do not tell the candidate from the baseline.",
    "cannot_run": "The baseline or the candidate gave no result to compare.",
    "not_found": "The change does the harm, but reruns confirmed no single cause.",
    "budget": "max_cost was reached first.",
    "gone": "The dataset no longer has the case.",
}
_NOTHING_BROKE = (
    "No case of this run failed steadily where the baseline passed, so there is nothing to trace."
)
_MAX_DIFF_LINES = 20
_MAX_LINE_CHARS = 300
_MAX_CASES_SHOWN = 20
_MAX_MARKDOWN_CHARS = 20_000  # A pull-request comment has a limit, and holds the report too.


@dataclass(frozen=True)
class Estimate:
    cases: int
    edits: int
    since: str
    calls: int
    cost_usd: float | None
    max_cost: float | None

    def __str__(self) -> str:
        cost = f" ({amount(self.cost_usd, 'usd')})" if self.cost_usd else ""
        limit = f" It stops at {amount(self.max_cost, 'usd')}." if self.max_cost else ""
        return (
            f"{counted(self.cases, 'case')} broke, with {counted(self.edits, 'edit')} since "
            f"{self.since}. Finding one cause takes about {self.calls:,} calls{cost}.{limit}"
        )


class Group(NamedTuple):
    """One confirmed cause."""

    edits: list[Edit]  # they do the harm only together
    needs: list[Edit]  # the cause does not run without these
    cases: list[str]


class Unexplained(NamedTuple):
    reason: Reason | Literal["older", "no_edits", "gone"]
    detail: str = ""


class Paragraph(NamedTuple):
    text: str
    diff: str = ""


@dataclass
class Explanation:
    run: str
    estimate: Estimate | None = None  # None if there was nothing to search for
    causes: list[Group] = field(default_factory=list)
    unexplained: dict[str, Unexplained] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    calls: int = 0
    cost_usd: float | None = None

    def to_json(self) -> dict[str, Any]:
        """Give an entry for each guilty edit of each cause. Those of one cause share a `group`."""
        reasons = {case_id: why.reason for case_id, why in self.unexplained.items()}
        return {
            "run": self.run,
            "causes": [
                asdict(edit)
                | {"cases": group.cases, "group": number, "needs": list(map(asdict, group.needs))}
                for number, group in enumerate(self.causes, 1)
                for edit in group.edits
            ],
            "unexplained": list(reasons),
            "reasons": reasons,
            "notes": self.notes,
            "estimate": self.estimate and asdict(self.estimate),
            "calls": self.calls,
            "cost_usd": self.cost_usd,
        }

    def paragraphs(self) -> list[Paragraph]:
        found = []
        for group in self.causes:
            places = " together with ".join(map(_place, group.edits))
            text = f"{places} broke {_cases(group.cases)}."
            if group.needs:
                needs = first_few(list(map(_place, group.needs)))
                text += f" It cannot run without {needs}, where the fault may also lie."
            found.append(Paragraph(text, "\n".join(_shortened(edit.diff) for edit in group.edits)))
        alike = defaultdict(list)
        for case_id, why in self.unexplained.items():
            alike[why].append(case_id)
        for why, ids in alike.items():
            text = f"Unexplained: {_cases(ids)}. {_REASONS[why.reason]} {why.detail}"
            found.append(Paragraph(text.rstrip()))
        if not (self.estimate or found):
            found.append(Paragraph(_NOTHING_BROKE))
        return found + list(map(Paragraph, self.notes))

    def summary(self) -> str:
        cost = f" and {amount(self.cost_usd, 'usd')}" if self.cost_usd else ""
        causes = counted(len(self.causes), "cause")
        return f"Run {self.run}: {causes} confirmed, in {counted(self.calls, 'call')}{cost}."

    def to_markdown(self) -> str:
        """Give the section that follows the run's own report."""
        text = "\n### What broke it\n\n"
        for paragraph in self.paragraphs():
            if len(text) > _MAX_MARKDOWN_CHARS:
                return f"{text}The rest is in the output of `goldtrace explain`.\n"
            text += f"{escaped(paragraph.text)}\n\n"
            if paragraph.diff:
                fence = "`" * max([2, *map(len, re.findall("`+", paragraph.diff))]) + "`"
                text += f"{fence}diff\n{paragraph.diff}\n{fence}\n\n"
        return f"{text}{escaped(self.summary())}\n"


def _place(edit: Edit) -> str:
    place = edit.file
    if edit.lines:
        first, last = edit.lines
        place += f":{first}" + (f"-{last}" if last > first else "")
    elif edit.key and place != f"--{edit.key}":
        place += f" ({edit.key})"
    return f"{place} (deleted)" if edit.deleted else place


def _cases(ids: list[str]) -> str:
    return f"{counted(len(ids), 'case')} ({first_few(ids, _MAX_CASES_SHOWN)})"


def _shortened(diff: str) -> str:
    lines = diff.split("\n")
    shown = [
        line if len(line) <= _MAX_LINE_CHARS else f"{line[:_MAX_LINE_CHARS]}…"
        for line in lines[:_MAX_DIFF_LINES]
    ]
    hidden = len(lines) - len(shown)
    return "\n".join(shown + [f"… and {counted(hidden, 'more line')}"] * bool(hidden))
