"""Brings a draft in line with the reviews, without undoing what was done to it by hand.

Promotion changes only the draft, and records a step for each trace that it considers. A preview
shows those steps and throws the draft away; a real promotion saves the same draft.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from goldtrace_curation.diff import changed_fields
from goldtrace_curation.manifest import Draft, Entry, situation_of
from goldtrace_curation.merging import merge_reviews
from goldtrace_curation.reviews import Marks, Review, Said, Standing, case_from
from goldtrace_curation.selection import name_selection, next_selection
from goldtrace_curation.turns import as_turn, question_of, turns_before, why_unplayable
from goldtrace_schemas.api.datasets import PromotionStep, Selection, StepKind
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case
from goldtrace_schemas.trace import Trace
from goldtrace_schemas.wording import first_few

_KEPT_BESIDE = "Kept beside a case with the same input, since its tools answered differently"
_AFTER_ERASED = "an earlier turn of its conversation was erased"
_NOTHING_EXPECTED = "Promoted with nothing to expect, since the trace has no output; correct it"
_ACTIONS_UNCHECKED = "Its actions go unchecked, since its correction names no expected actions"


@dataclass(frozen=True)
class Reviewed:
    """What some reviews of one trace hold: enough to select it without reading the trace."""

    workflow: str
    trace_tags: Sequence[str]
    history: Sequence[Said]

    @property
    def tags(self) -> set[str]:
        return {*self.trace_tags, *Marks.of(self.history).tags}


class Sources(Protocol):
    """What promotion reads. No method changes anything."""

    @property
    def standings(self) -> Mapping[str, Standing]:
        """The standing of every trace that has a verdict."""

    def review(self, number: int) -> Review:
        """Finds a review, whether or not it was undone."""

    def contents(self, histories: Mapping[str, Sequence[Review]]) -> dict[str, Reviewed]:
        """Reads reviews, by trace. Traces whose remarks were erased are left out."""

    def traces(self, trace_ids: Sequence[str]) -> Iterator[tuple[str, Trace | None]]:
        """Yields each trace in order, or None for one that is no longer stored."""

    def earlier(self, trace: Trace) -> Sequence[Trace]:
        """Finds the traces before this one in its conversation, as `turns.FindEarlier` says."""

    def case(self, entry: Entry) -> Case | None:
        """Reads a case of the version that the draft started from, or None if it was erased."""


class Promotion:
    """One promotion into one draft. With `only`, all other traces and cases are left alone."""

    def __init__(self, draft: Draft, sources: Sources, only: Collection[str] | None = None) -> None:
        self.steps: dict[str, PromotionStep] = {}  # by trace
        self._draft = draft
        self._sources = sources
        self._standings = sources.standings
        self._only = None if only is None else set(only)
        self._by_trace: dict[str, Entry] = {}
        self._by_input: dict[str, dict[str, Entry]] = defaultdict(dict)
        self._workflows: dict[str, str | None] = {}  # by case id
        self._warned: dict[str, list[str]] = defaultdict(list)

    def run(self, asked: Selection) -> None:
        is_empty = not self._draft.entries
        self._withdraw()
        for entry in [*self._draft.removed.values(), *self._draft.entries.values()]:
            self._index(entry)
        reviewed = self._sources.contents(self._pending())
        for trace_id, trace in self._sources.traces(self._select(reviewed, asked, is_empty)):
            if trace is None:
                self._leave_out(trace_id, "the trace is no longer stored")
            else:
                self._promote(trace_id, trace, reviewed[trace_id].history)
        for problem, subjects in self._warned.items():
            self._draft.warnings.append(f"{problem}: {first_few(subjects)}.")

    def _considers(self, trace_id: str) -> bool:
        return self._only is None or trace_id in self._only

    def _withdraw(self) -> None:
        for entry in list(self._draft.entries.values()):
            if entry.trace_id is None or not self._considers(entry.trace_id):
                continue
            status = self._standings.get(entry.trace_id, Standing()).status
            if status == "rejected" or (status == "unreviewed" and entry.by_hand is None):
                del self._draft.entries[entry.id]
                why = "Its trace was rejected" if status == "rejected" else "Its review was undone"
                self._step("removed", entry.trace_id, why, entry.id)

    def _pending(self) -> dict[str, Sequence[Review]]:
        """The reviews of accepted traces that the draft does not reflect yet, oldest first."""
        pending: dict[str, Sequence[Review]] = {}
        for trace_id, standing in sorted(self._standings.items(), key=lambda it: it[1].number):
            if not self._considers(trace_id) or trace_id in self._draft.erased_traces:
                continue
            if standing.status == "disputed":
                self._leave_out(trace_id, "reviewers disagree, and nobody has settled it")
            elif standing.accepted:
                entry = self._by_trace.get(trace_id)
                if entry is None or self._is_outdated(entry, standing):
                    pending[trace_id] = standing.history
                elif trace_id in self._draft.after_erased:
                    self._step("left_out", trace_id, _AFTER_ERASED.capitalize(), entry.id)
                elif entry.id in self._draft.removed:
                    self._step("left_out", trace_id, "Its case was removed by hand", entry.id)
        return pending

    def _is_outdated(self, entry: Entry, standing: Standing) -> bool:
        if entry.id in self._draft.removed:
            return standing.reviews[-1].number > (entry.by_hand or 0)
        return _followed(entry, standing) != _numbers(standing.history)

    def _select(self, reviewed: Mapping[str, Reviewed], asked: Selection, empty: bool) -> list[str]:
        waiting = {trace_id: (each.workflow, each.tags) for trace_id, each in reviewed.items()}
        new = [labels for trace_id, labels in waiting.items() if trace_id not in self._by_trace]
        selection = next_selection(self._draft.selection, asked, new, is_empty=empty)
        self._draft.selection = selection
        why = f"This dataset takes those of {name_selection(selection)}"
        chosen = []
        for trace_id, labels in waiting.items():
            if trace_id in self._by_trace or selection.takes(*labels):
                chosen.append(trace_id)
            else:
                self._step("left_out", trace_id, why)
        if others := len(waiting) - len(chosen):
            self._draft.warnings.append(f"Reviewed traces left out: {others}. {why}.")
        return chosen

    def _promote(self, trace_id: str, trace: Trace, history: Sequence[Said]) -> None:
        if not trace.replayable:
            reason = (trace.not_replayable_reason or "no reason is known").rstrip(".")
            self._leave_out(trace_id, f"it cannot be replayed ({reason})")
            return
        earlier = turns_before(trace, self._sources.earlier)
        if self._draft.after_erased & {trace_id, *(each.trace_id for each in earlier)}:
            self._leave_out(trace_id, _AFTER_ERASED)
            return
        if because := why_unplayable(earlier):
            self._leave_out(trace_id, because)
            return
        case = as_turn(case_from(trace, history), trace, earlier)
        if own := self._by_trace.get(trace_id):
            case.id = own.id
            self._update(trace_id, trace, case, own)
        elif self._find_place(case, trace_id):
            replaces = case.id in self._draft.entries
            self._put(trace_id, case)
            why = self._standings[trace_id].status.capitalize()
            if replaces:
                why += ", and replaces another trace with the same input"
            self._step("changed" if replaces else "added", trace_id, why, case.id)
        else:
            return
        self._check(trace_id, trace, case)

    def _update(self, trace_id: str, trace: Trace, case: Case, own: Entry) -> None:
        """Makes the trace's own case follow its later reviews."""
        held = None if own.id in self._draft.removed else self._sources.case(own)
        if held is None:
            self._put(trace_id, case)
            self._step("added", trace_id, "Reviewed again since its case was removed", case.id)
            return
        if held.earlier_turns:  # retention may have dropped their traces since
            case.earlier_turns = held.earlier_turns
        if own.by_hand is not None:
            case = self._merged(trace_id, trace, case, own, held)
        # Another reviewer who merely agrees is no reason for a new version.
        if held.review and case.review:
            renamed = case.review.model_copy(update={"reviewer": held.review.reviewer})
            if not changed_fields(held, case.model_copy(update={"review": renamed})):
                return
        self._put(trace_id, case, own.by_hand)
        fields = ", ".join(changed_fields(held, case)).replace("_", " ")
        kept = "" if own.by_hand is None else ". Other edits made by hand stay"
        self._step("changed", trace_id, f"Reviewed again, which changes: {fields}{kept}", case.id)

    def _merged(self, trace_id: str, trace: Trace, case: Case, own: Entry, held: Case) -> Case:
        standing, before = self._standings[trace_id], None
        followed = [self._sources.review(number) for number in _followed(own, standing)]
        if Standing.of(followed).accepted:
            before = case_from(
                trace, self._sources.contents({trace_id: followed})[trace_id].history
            )
        # Only a correction that the editor could not have known replaces what they wrote.
        at_edit = Standing.of(r for r in standing.history if r.number <= (own.by_hand or 0))
        is_new = standing.reviews[-1].answer not in {review.answer for review in at_edit.reviews}
        return merge_reviews(
            held, before, case, overrules=standing.status == "corrected" and is_new
        )

    def _find_place(self, case: Case, trace_id: str) -> bool:
        """Gives a new case its id. Returns False if another case holds its place."""
        situation, workflow = situation_of(case), _workflow_of(case)
        same_input = self._by_input[question_of(case)].values()
        rival = next((e for e in same_input if self._is_rival(e, situation, workflow)), None)
        if rival is None:
            if any(self._workflow_at(entry) == workflow for entry in same_input):
                self._warned[_KEPT_BESIDE].append(trace_id)
            case.id = self._free_id(case.id, situation, workflow)
            return True
        if rival.by_hand is not None or rival.trace_id is None:
            why = "a case with the same input was imported, edited or removed"
            self._leave_out(trace_id, why, f" (case {rival.id})", rival.id)
            return False
        loser, winner = sorted([rival.trace_id, trace_id], key=self._rank)
        was_planned = loser in self.steps and self.steps[loser].kind == "added"
        why = "a correction or a later review of the same input makes the case"
        self._leave_out(loser, why, f" (for {winner})", rival.id)
        self._by_trace.pop(loser, None)
        if was_planned:
            del self._draft.entries[rival.id]
        case.id = rival.id
        return winner == trace_id

    def _is_rival(self, entry: Entry, situation: str, workflow: str | None) -> bool:
        if entry.trace_id is None:
            return True
        return entry.situation == situation and self._workflow_at(entry) == workflow

    def _workflow_at(self, entry: Entry) -> str | None:
        if entry.id not in self._workflows:
            self._workflows[entry.id] = _workflow_of(self._sources.case(entry))
        return self._workflows[entry.id]

    def _free_id(self, wanted: str, situation: str, workflow: str | None) -> str:
        case_id, suffix = wanted, situation
        while case_id in self._draft.entries or case_id in self._draft.removed:
            case_id, suffix = f"{wanted}-{suffix[:6]}", fingerprint([suffix, workflow])
        return case_id

    def _rank(self, trace_id: str) -> tuple[bool, int]:
        standing = self._standings.get(trace_id, Standing())
        return standing.status == "corrected", standing.reviews[
            -1
        ].number if standing.reviews else 0

    def _put(self, trace_id: str, case: Case, by_hand: int | None = None) -> None:
        self._draft.follow(case, _numbers(self._standings[trace_id].history), by_hand)
        self._workflows[case.id] = _workflow_of(case)
        self._index(self._draft.entries[case.id])

    def _index(self, entry: Entry) -> None:
        self._by_input[entry.input][entry.id] = entry
        if entry.trace_id:
            self._by_trace[entry.trace_id] = entry

    def _check(self, trace_id: str, trace: Trace, case: Case) -> None:
        problems = []
        if case.expected is None and case.expected_actions is None and not case.expected_behavior:
            problems.append(_NOTHING_EXPECTED)
        corrected = case.review is not None and case.review.verdict == "corrected"
        if corrected and case.expected_actions is None and any(c.writes for c in trace.tool_calls):
            problems.append(_ACTIONS_UNCHECKED)
        if step := self.steps.get(trace_id):
            step.cautions = problems
            for problem in problems:
                self._warned[problem].append(trace_id)

    def _leave_out(
        self, trace_id: str, because: str, detail: str = "", case_id: str | None = None
    ) -> None:
        """Records why a trace makes no case, and warns of it. `because` is a clause."""
        self._step("left_out", trace_id, because[0].upper() + because[1:], case_id)
        self._warned[f"Left out, because {because}"].append(trace_id + detail)

    def _step(self, kind: StepKind, trace_id: str, why: str, case_id: str | None = None) -> None:
        self.steps[trace_id] = PromotionStep(
            kind=kind, trace_id=trace_id, case_id=case_id, reason=f"{why}."
        )


def _numbers(reviews: Sequence[Review]) -> tuple[int, ...]:
    return tuple(review.number for review in reviews)


def _followed(entry: Entry, standing: Standing) -> tuple[int, ...]:
    """The numbers of the reviews that a case reflects."""
    if entry.reviews:
        return entry.reviews
    # An imported case, or one that release 0.1 stored, lists none: it reflects those before it.
    last = entry.review or entry.by_hand or 0
    earlier = {number for number in _numbers(standing.history) if number <= last}
    return tuple(sorted(earlier | {entry.review} if entry.review else earlier))


def _workflow_of(case: Case | None) -> str | None:
    return case.recorded.workflow if case and case.recorded else None
