"""Which trace is most worth reviewing next."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from goldtrace_curation.review_queue import urgency
from goldtrace_curation.review_queue.clusters import Clusters, Ints
from goldtrace_curation.review_queue.picks import Pick
from goldtrace_curation.review_queue.urgency import Observed, Problem
from goldtrace_curation.review_queue.words import KnownInputs, Words, nearly_same, words_of
from goldtrace_schemas.api.reviews import Cause
from goldtrace_schemas.summary import PREVIEW_CHARS

# A problem goes first this many times. After that, all such problems share one pick in a few.
_FIRST_TURNS = 3
_REPEAT_EVERY = 5
# How many near-duplicates in a row send a pick on to another place.
_PATIENCE = 50
# Among equally needy clusters, a common one goes before a rare one that is a little more novel.
_SIZE_WEIGHT = 0.08
_ORDER: list[Cause] = ["error", "feedback", "flag", "outlier"]


@dataclass(frozen=True)
class ReviewProgress:
    handled: Set[str]  # the traces that are reviewed, skipped or with another reviewer
    cases: Mapping[str, str] = field(default_factory=dict)  # any lasting key: the input's preview
    flags: Mapping[str, str] = field(default_factory=dict)  # trace id: the reason


class Sampler:
    """Slow to make and quick to ask. It needs at least one trace, and is for one thread."""

    def __init__(self, traffic: Sequence[Observed]) -> None:
        self._traffic = traffic
        self._rows = {each.trace_id: row for row, each in enumerate(traffic)}
        self._clusters = clusters = Clusters([each.input_preview for each in traffic])
        self._problems = [
            *urgency.failures(traffic),
            *urgency.complaints(traffic, clusters.cluster_of.tolist()),
            *urgency.outliers(traffic),
        ]
        self._shelves = self._shelve({each for p in self._problems for each in p.reasons})
        # A trace is known by its row, and a case by its key.
        self._known = KnownInputs(clusters.frequency)
        self._subcluster_of_known: dict[Hashable, int] = {}
        self._duplicate_of: dict[int, Hashable] = {}

    def pick(self, progress: ReviewProgress, *, repeats: bool = False) -> Pick | None:
        """With `repeats`, near-duplicates come too, once nothing else is left."""
        self.learn(progress)
        handled = progress.handled
        flagged = urgency.flagged(progress.flags)
        turns = [(len(p.reasons.keys() & handled), p) for p in [*self._problems, *flagged]]
        turns.sort(key=lambda turn: (turn[0], _ORDER.index(turn[1].cause)))
        fresh = [problem for taken, problem in turns if taken < _FIRST_TURNS]
        worn = [problem for taken, problem in turns if taken >= _FIRST_TURNS]
        due = fresh + worn if len(handled) % _REPEAT_EVERY == _REPEAT_EVERY - 1 else fresh
        if urgent := self._urgent(due, handled, 20 * _PATIENCE):
            return urgent
        pick = (
            self._spread(_PATIENCE)
            or self._spread(None)
            or self._urgent(fresh + worn, handled, None)
            or (self._repeat(handled) if repeats else None)
        )
        # A flagged trace may be picked for its input, and the reviewer must still see the flag.
        for problem in flagged:
            if pick and pick.trace_id in problem.reasons:
                return _pick_for(problem, pick.trace_id)
        return pick

    def _shelve(self, urgent: Set[str]) -> dict[tuple[int, str | None], list[int]]:
        """The other rows by subcluster and workflow, the most typical first, with no repeats."""
        shelves = defaultdict(list)
        taken = set()
        subclusters = self._clusters.subcluster_of.tolist()
        for row in np.argsort(-self._clusters.typicality, kind="stable").tolist():
            each = self._traffic[row]
            if each.trace_id not in urgent and (twin := self._twin(row)) not in taken:
                taken.add(twin)
                shelves[subclusters[row], each.workflow].append(row)
        return shelves

    def _twin(self, row: int) -> Hashable:
        return row if self._is_cut(row) else (self._clusters.word_hashes[row],)

    def _is_cut(self, row: int) -> bool:
        """Such an input may differ from others past its preview, so it is never a duplicate."""
        return len(self._traffic[row].input_preview) >= PREVIEW_CHARS

    def _words(self, row: int) -> Words:
        return words_of(self._traffic[row].input_preview)

    def learn(self, progress: ReviewProgress) -> None:
        """Every pick does this for what has changed. Doing it ahead keeps the first one quick."""
        rows = {self._rows[each] for each in progress.handled if each in self._rows}
        known = self._subcluster_of_known
        for key in known.keys() - rows - progress.cases.keys():
            self._known.remove(key)
            del known[key]
        for row in rows.difference(known):
            self._known.add(row, self._words(row))
            known[row] = int(self._clusters.subcluster_of[row])
        if new := {key: words_of(progress.cases[key]) for key in progress.cases.keys() - known}:
            known.update(zip(new, self._clusters.assign(new.values()).tolist(), strict=True))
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
                return _pick_for(problem, trace_id)
        return None

    def _spread(self, patience: int | None) -> Pick | None:
        clusters = self._clusters
        # A reviewed trace and the case made from it count once.
        inputs = {self._known.words[key]: each for key, each in self._subcluster_of_known.items()}
        subclusters = [subcluster for subcluster in inputs.values() if subcluster >= 0]
        by_subcluster = np.bincount(
            np.array(subclusters, int), minlength=len(clusters.cluster_of_subcluster)
        )
        by_cluster = np.bincount(clusters.cluster_of_subcluster, by_subcluster).astype(int)
        for cluster in self._neediest(by_cluster):
            for shelf in self._shelves_of(cluster, by_subcluster):
                for row in islice(self._unchecked(shelf), patience):
                    if self._is_new(row):
                        return self._explain(row, cluster, int(by_cluster[cluster]))
        return None

    def _neediest(self, known: Ints) -> list[int]:
        """Find the clusters with the fewest known inputs, and of those the least like the rest.

        A cluster a thousand times as common is due ten times as many.
        """
        ahead = known[None, :] > known[:, None]
        likeness = (self._clusters.similarity * ahead).max(axis=1)
        worth = np.log(self._clusters.sizes) * _SIZE_WEIGHT - likeness
        return [
            int(cluster) for cluster in np.lexsort((-worth, known / np.cbrt(self._clusters.sizes)))
        ]

    def _shelves_of(self, cluster: int, known: Ints) -> list[list[int]]:
        rows = (key for key in self._subcluster_of_known if isinstance(key, int))
        workflows = {
            self._traffic[r].workflow for r in rows if self._clusters.cluster_of[r] == cluster
        }
        places = [
            place
            for place in self._shelves
            if self._clusters.cluster_of_subcluster[place[0]] == cluster
        ]
        sizes = self._clusters.subcluster_sizes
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

    def _explain(self, row: int, cluster: int, known: int) -> Pick:
        size = int(self._clusters.sizes[cluster])
        about = (
            f"{self._clusters.name(cluster)}: {size:,} of the last {len(self._traffic):,} traces"
        )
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


def _pick_for(problem: Problem, trace_id: str) -> Pick:
    others = len(problem.reasons) - 1
    like = f" ({others:,} more like it)" if others else ""
    return Pick(trace_id, problem.cause, f"{problem.reasons[trace_id]}{like}.")
