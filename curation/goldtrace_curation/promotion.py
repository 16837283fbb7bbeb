"""Brings a draft in line with the reviews, without undoing what was done to it by hand."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from goldtrace_curation.manifest import Draft, Entry, situation_of
from goldtrace_curation.reviews import Standing, case_from
from goldtrace_schemas.api.datasets import ANY_WORKFLOW, Selection
from goldtrace_schemas.api.reviews import Remarks
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.trace import Trace


@dataclass(frozen=True)
class Reviewed:
    """What the reviews of one trace hold: enough to select it without reading the trace."""

    workflow: str
    tags: set[str]
    remarks: list[Remarks]


class Promotion:
    """Call `pending`, then `select` on what it returned, then `add` on what that returned."""

    def __init__(self, draft: Draft, standings: Mapping[str, Standing]) -> None:
        self._draft = draft
        self._standings = standings
        self._problems: dict[str, list[str]] = defaultdict(list)
        self._withdraw()
        places = [*draft.removed.values(), *draft.entries.values()]
        self._by_trace = {entry.trace_id: entry for entry in places if entry.trace_id}
        self._by_input: dict[str, dict[str, Entry]] = defaultdict(dict)
        for entry in places:
            self._by_input[entry.input][entry.id] = entry

    def pending(self) -> list[str]:
        """The accepted traces that the draft does not reflect yet, oldest review first."""
        pending = []
        for trace_id, standing in self._standings.items():
            if standing.status == "disputed":
                self._problems[
                    "Reviewers disagree, so nothing changes until one of them overrules the others"
                ].append(trace_id)
            elif standing.accepted and trace_id not in self._draft.erased_traces:
                entry = self._by_trace.get(trace_id)
                if entry is None or self._is_outdated(entry, standing):
                    pending.append(trace_id)
        return sorted(pending, key=lambda trace_id: self._standings[trace_id].number)

    def select(self, reviewed: Mapping[str, Reviewed], asked: Selection) -> list[str]:
        selection = _next_selection(self._draft.selection, asked, reviewed.values())
        self._draft.selection = selection
        chosen = [
            trace_id
            for trace_id, each in reviewed.items()
            if trace_id in self._by_trace or selection.takes(each.workflow, each.tags)
        ]
        if others := len(reviewed) - len(chosen):
            tagged = f" with the tag {selection.tag}" if selection.tag else ""
            self._draft.warnings.append(
                f"Reviewed traces left out: {others}. This dataset takes those of "
                f"{_name_workflows(selection.workflows)}{tagged}."
            )
        return chosen

    def add(self, reviewed: Iterable[tuple[str, Trace | None, list[Remarks]]]) -> None:
        for trace_id, trace, remarks in reviewed:
            if trace is None:
                self._problems["Left out, because the trace is no longer stored"].append(trace_id)
                continue
            standing = self._standings[trace_id]
            case = case_from(trace, standing.reviews[-1], remarks)
            if self._find_place(case, trace_id):
                self._put(case, standing)
                self._check(case, trace, trace_id)
        for problem, trace_ids in self._problems.items():
            self._draft.warn(problem, trace_ids)

    def _withdraw(self) -> None:
        for entry in list(self._draft.entries.values()):
            status = self._standings.get(entry.trace_id or "", Standing()).status
            if status == "rejected" or (status == "unreviewed" and entry.review is not None):
                del self._draft.entries[entry.id]

    def _is_outdated(self, entry: Entry, standing: Standing) -> bool:
        if entry.by_hand is None:
            return entry.review != standing.number
        # A second approval says nothing against an edit; a later correction does.
        overrules = entry.id in self._draft.removed or standing.status == "corrected"
        return overrules and standing.number > entry.by_hand

    def _find_place(self, case: Case, trace_id: str) -> bool:
        """Gives the case its id, or says that another case holds its place."""
        if own := self._by_trace.get(trace_id):
            case.id = own.id
            return True
        situation = situation_of(case)
        same_input = self._by_input[case.id].values()
        rival = next((e for e in same_input if e.situation == situation or not e.trace_id), None)
        if rival is None:
            if same_input or case.id in self._draft.entries:
                case.id = f"{case.id}-{situation[:6]}"
                self._problems[
                    "Kept beside a case with the same input, since its tools answered differently"
                ].append(trace_id)
            return True
        if rival.by_hand is not None:
            self._problems[
                "Left out, because a case with the same input was imported, edited or removed"
            ].append(f"{trace_id} (case {rival.id})")
            return False
        loser, winner = sorted([rival.trace_id or "", trace_id], key=self._rank)
        self._problems[
            "Left out in favour of a correction or a later review of the same input"
        ].append(f"{loser} (for {winner})")
        self._by_trace.pop(loser, None)
        case.id = rival.id
        return winner == trace_id

    def _rank(self, trace_id: str) -> tuple[bool, int]:
        standing = self._standings[trace_id]
        return standing.status == "corrected", standing.number

    def _put(self, case: Case, standing: Standing) -> None:
        self._draft.put(case, review=standing.number)
        entry = self._draft.entries[case.id]
        self._by_input[entry.input][entry.id] = entry

    def _check(self, case: Case, trace: Trace, trace_id: str) -> None:
        if not trace.replayable:
            reason = (trace.not_replayable_reason or "no reason is known").rstrip(".")
            self._problems[f"Promoted, but cannot be replayed ({reason})"].append(trace_id)
        if case.expected is None and not case.expected_behavior:
            self._problems[
                "Promoted with nothing to expect, since the trace has no output; correct it"
            ].append(trace_id)


def _next_selection(kept: Selection, asked: Selection, reviewed: Iterable[Reviewed]) -> Selection:
    tag = kept.tag if asked.tag is None else asked.tag or None
    workflows = asked.workflows or kept.workflows
    if ANY_WORKFLOW not in [*workflows, *kept.workflows] and set(kept.workflows) - set(workflows):
        raise GoldtraceError(
            f"This dataset holds traces of {_name_workflows(kept.workflows)}. Promote into another "
            "name, or choose every workflow, the old ones too, to mix them."
        )
    if not workflows:
        workflows = sorted({each.workflow for each in reviewed if not tag or tag in each.tags})
        if len(workflows) > 1:
            raise GoldtraceError(
                f"The reviewed traces come from {_name_workflows(workflows)}. "
                "Choose the workflow to promote, or '*' for all."
            )
    return Selection(workflows=workflows, tag=tag)


def _name_workflows(workflows: list[str]) -> str:
    if not workflows or ANY_WORKFLOW in workflows:
        return "any workflow"
    return f"the workflow{'s' * (len(workflows) > 1)} {', '.join(map(repr, workflows))}"
