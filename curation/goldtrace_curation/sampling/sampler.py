"""Which trace is most worth reviewing next."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from goldtrace_curation.sampling import urgency
from goldtrace_curation.sampling.kinds import Ints, Kinds
from goldtrace_curation.sampling.picks import Cause, Pick
from goldtrace_curation.sampling.urgency import Observed, Problem
from goldtrace_curation.sampling.words import KnownInputs, Words, nearly_same, words_of
from goldtrace_schemas.summary import PREVIEW_CHARS

# A problem goes first this many times. After that, all such problems share one pick in a few.
_FIRST_TURNS = 3
_REPEAT_EVERY = 5
# How many near-duplicates in a row send a pick on to another place.
_PATIENCE = 50
# Among equally needy kinds, a common one goes before a rare one that is a little more novel.
_SIZE_WEIGHT = 0.08
_ORDER: list[Cause] = ["error", "feedback", "flag", "outlier"]


@dataclass(frozen=True)
class Progress:
    handled: Set[str]  # the traces that are reviewed, skipped or with another reviewer
    cases: Mapping[str, str] = field(default_factory=dict)  # any lasting key: the input's preview
    flags: Mapping[str, str] = field(default_factory=dict)  # trace id: the reason


class Sampler:
    """Slow to make and quick to ask. It needs at least one trace, and is for one thread."""

    def __init__(self, traffic: Sequence[Observed]) -> None:
        self._traffic = traffic
        self._rows = {each.trace_id: row for row, each in enumerate(traffic)}
        self._kinds = kinds = Kinds([each.input_preview for each in traffic])
        self._problems = [
            *urgency.failures(traffic),
            *urgency.complaints(traffic, kinds.kind_of.tolist()),
            *urgency.outliers(traffic),
        ]
        self._shelves = self._shelve({each for p in self._problems for each in p.reasons})
        # A trace is known by its row, and a case by its key.
        self._known = KnownInputs(kinds.frequency)
        self._wording_of_known: dict[Hashable, int] = {}
        self._duplicate_of: dict[int, Hashable] = {}

    def pick(self, progress: Progress, *, repeats: bool = False) -> Pick | None:
        """With `repeats`, near-duplicates come too, once nothing else is left."""
        self.learn(progress)
        handled = progress.handled
        problems = [*self._problems, *urgency.flagged(progress.flags)]
        turns = [(len(p.reasons.keys() & handled), p) for p in problems]
        turns.sort(key=lambda turn: (turn[0], _ORDER.index(turn[1].cause)))
        fresh = [problem for taken, problem in turns if taken < _FIRST_TURNS]
        worn = [problem for taken, problem in turns if taken >= _FIRST_TURNS]
        due = fresh + worn if len(handled) % _REPEAT_EVERY == _REPEAT_EVERY - 1 else fresh
        return (
            self._urgent(due, handled, 20 * _PATIENCE)
            or self._spread(_PATIENCE)
            or self._spread(None)
            or self._urgent(fresh + worn, handled, None)
            or (self._repeat(handled) if repeats else None)
        )

    def _shelve(self, urgent: Set[str]) -> dict[tuple[int, str | None], list[int]]:
        """The other rows by wording and workflow, the most typical first, with no repeats."""
        shelves = defaultdict(list)
        taken = set()
        wordings = self._kinds.wording_of.tolist()
        for row in np.argsort(-self._kinds.typicality, kind="stable").tolist():
            each = self._traffic[row]
            if each.trace_id not in urgent and (twin := self._twin(row)) not in taken:
                taken.add(twin)
                shelves[wordings[row], each.workflow].append(row)
        return shelves

    def _twin(self, row: int) -> Hashable:
        return row if self._is_cut(row) else (self._kinds.word_hashes[row],)

    def _is_cut(self, row: int) -> bool:
        """Such an input may differ from others past its preview, so it is never a duplicate."""
        return len(self._traffic[row].input_preview) >= PREVIEW_CHARS

    def _words(self, row: int) -> Words:
        return words_of(self._traffic[row].input_preview)

    def learn(self, progress: Progress) -> None:
        """Every pick does this for what has changed. Doing it ahead keeps the first one quick."""
        rows = {self._rows[each] for each in progress.handled if each in self._rows}
        known = self._wording_of_known
        for key in known.keys() - rows - progress.cases.keys():
            self._known.remove(key)
            del known[key]
        for row in rows.difference(known):
            self._known.add(row, self._words(row))
            known[row] = int(self._kinds.wording_of[row])
        if new := {key: words_of(progress.cases[key]) for key in progress.cases.keys() - known}:
            known.update(zip(new, self._kinds.assign(new.values()).tolist(), strict=True))
            for key, words in new.items():
                self._known.add(key, words)

    def _urgent(
        self, problems: Iterable[Problem], handled: Set[str], patience: int | None
    ) -> Pick | None:
        """A problem is news even on a known input, unless it was already seen on that input."""
        for problem in problems:
            seen = [self._rows[e] for e in problem.reasons.keys() & handled if e in self._rows]
            twins = set(map(self._twin, seen))
            inputs = [self._known.words[row] for row in sorted(seen)[:_PATIENCE]]
            waiting = (
                (each, row)
                for each in problem.reasons
                if each not in handled
                if (row := self._rows.get(each)) is None or self._twin(row) not in twins
            )
            for trace_id, row in islice(waiting, patience):
                if row is not None and not self._is_cut(row):
                    words = self._words(row)
                    if any(nearly_same(words, other) for other in inputs):
                        continue
                others = len(problem.reasons) - 1
                like = f" ({others:,} more like it)" if others else ""
                return Pick(trace_id, problem.cause, f"{problem.reasons[trace_id]}{like}.")
        return None

    def _spread(self, patience: int | None) -> Pick | None:
        kinds = self._kinds
        # A reviewed trace and the case made from it count once.
        inputs = {self._known.words[key]: each for key, each in self._wording_of_known.items()}
        wordings = [wording for wording in inputs.values() if wording >= 0]
        by_wording = np.bincount(np.array(wordings, int), minlength=len(kinds.kind_of_wording))
        by_kind = np.bincount(kinds.kind_of_wording, by_wording).astype(int)
        for kind in self._neediest(by_kind):
            for shelf in self._shelves_of(kind, by_wording):
                for row in islice(self._unchecked(shelf), patience):
                    if self._is_new(row):
                        return self._explain(row, kind, int(by_kind[kind]))
        return None

    def _neediest(self, known: Ints) -> list[int]:
        """The kinds with the fewest known inputs; of those, the least like any kind with more.

        A kind a thousand times as common is due ten times as many.
        """
        ahead = known[None, :] > known[:, None]
        likeness = (self._kinds.similarity * ahead).max(axis=1)
        worth = np.log(self._kinds.sizes) * _SIZE_WEIGHT - likeness
        return [int(kind) for kind in np.lexsort((-worth, known / np.cbrt(self._kinds.sizes)))]

    def _shelves_of(self, kind: int, known: Ints) -> list[list[int]]:
        rows = (key for key in self._wording_of_known if isinstance(key, int))
        workflows = {self._traffic[r].workflow for r in rows if self._kinds.kind_of[r] == kind}
        places = [place for place in self._shelves if self._kinds.kind_of_wording[place[0]] == kind]
        sizes = self._kinds.wording_sizes
        places.sort(key=lambda place: (place[1] in workflows, known[place[0]], -sizes[place[0]]))
        return [self._shelves[place] for place in places]

    def _unchecked(self, shelf: list[int]) -> Iterator[int]:
        known = self._known.words
        for row in shelf:
            if row not in known and self._duplicate_of.get(row) not in known:
                yield row

    def _is_new(self, row: int) -> bool:
        self._duplicate_of[row] = None if self._is_cut(row) else self._known.match(self._words(row))
        return self._duplicate_of[row] is None

    def _explain(self, row: int, kind: int, known: int) -> Pick:
        size = int(self._kinds.sizes[kind])
        about = f"{self._kinds.name(kind)}: {size:,} of the last {len(self._traffic):,} traces"
        trace_id = self._traffic[row].trace_id
        if not known:
            return Pick(trace_id, "new_kind", f"A kind of input with no case or review ({about}).")
        reason = f"A new wording of a kind of input seen {known:,}× in reviews and cases ({about})."
        return Pick(trace_id, "spread", reason)

    def _repeat(self, handled: Set[str]) -> Pick | None:
        for each in self._traffic:
            if each.trace_id not in handled:
                return Pick(each.trace_id, "repeat", "Only near-duplicates are left.")
        return None
