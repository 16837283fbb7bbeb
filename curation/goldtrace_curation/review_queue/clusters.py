"""Groups inputs into clusters by their words.

Clustering straight into a few groups spends most of them on the commonest subject. So inputs go
into many small subclusters first, seeded far apart, and those that share vocabulary then merge.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from goldtrace_curation.review_queue.words import Words, spelled_words, stem, words_of

Ints = NDArray[np.intp]
Floats = NDArray[np.floating[Any]]

_SUBCLUSTERS = 120
_ROUNDS = 5
# Words must be in one text of 5,000 to count, so a sample this large misses next to no cluster.
_FITTED_ROWS = 20_000
_VOCABULARY = 20_000
_COMMON_WORDS = 200
_MERGE_ABOVE = 0.36
_BELONGS_ABOVE = 0.2


class Clusters:
    """Of at least one text. The same texts always give the same clusters."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        present = self._read(texts)
        telling = _telling(present)
        self._weights = (np.log((len(texts) + 1) / present.sum(axis=0)) * telling).astype(
            np.float32
        )
        vectors = _unit_rows(present * self._weights)
        self.subcluster_of, self.typicality, self._centres = _cluster(vectors)
        members = _membership(self.subcluster_of)
        self.subcluster_sizes = members.sum(axis=1)
        by_subcluster = (members @ present).toarray()
        profiles = _unit(np.sqrt(by_subcluster) * telling) * np.sqrt(self.subcluster_sizes)[:, None]
        self.cluster_of_subcluster = _merge(profiles)
        self._word_counts = _membership(self.cluster_of_subcluster) @ by_subcluster
        vocabularies = _unit(np.sqrt(self._word_counts) * self._weights)
        self.similarity = vocabularies @ vocabularies.T
        self.cluster_of: Ints = self.cluster_of_subcluster[self.subcluster_of]
        self.sizes = np.bincount(self.cluster_of)

    def frequency(self, word: str) -> int:
        return self._frequencies.get(word, 0)

    def assign(self, inputs: Iterable[Words]) -> Ints:
        """The subcluster of each of some other inputs, or -1 where it is like none."""
        rows = [
            [self._columns[word] for word in words if word in self._columns] for words in inputs
        ]
        present = _matrix([c for row in rows for c in row], map(len, rows), len(self._columns))
        closeness = _unit_rows(present * self._weights) @ self._centres.T
        return np.where(closeness.max(axis=1) > _BELONGS_ABOVE, closeness.argmax(axis=1), -1)

    def tally(self, texts: Iterable[str]) -> list[int]:
        """How many of some other texts are of each cluster."""
        subclusters = self.assign(map(words_of, texts))
        clusters = self.cluster_of_subcluster[subclusters[subclusters >= 0]]
        return [int(found) for found in np.bincount(clusters, minlength=len(self.sizes))]

    def example(self, cluster: int) -> int:
        """The most typical row of the cluster's commonest subcluster."""
        subcluster = np.argmax(self.subcluster_sizes * (self.cluster_of_subcluster == cluster))
        return int(np.argmax(np.where(self.subcluster_of == subcluster, self.typicality, -1)))

    def name(self, cluster: int) -> str:
        """The words that set it apart."""
        weight = self._word_counts[cluster] * self._weights**2
        rows = np.flatnonzero(self.cluster_of == cluster)
        sample = rows[:: len(rows) // 200 + 1]
        spellings = Counter(word for row in sample for word in spelled_words(self._texts[row]))
        spelled = {stem(word): word for word, _ in reversed(spellings.most_common())}
        known = [word for word in spelled if word in self._columns]
        known.sort(key=lambda word: (-weight[self._columns[word]], word))
        return ", ".join(spelled[word] for word in known[:3]) or "no common words"

    def _read(self, texts: Sequence[str]) -> Any:
        """Find which text has which word, leaving out words as rare as names."""
        present, numbers = word_matrix(texts)
        marks = np.random.default_rng(0).integers(2**54, size=len(numbers))
        # Equal for texts with the same words.
        self.word_hashes: list[int] = (present.astype(np.int64) @ marks).tolist()
        counts = np.bincount(present.indices).tolist()
        floor = min(max(2, len(texts) // 5000), 1 + len(texts) // 200, max(counts))
        common = [word for word, number in numbers.items() if counts[number] >= floor]
        common.sort(key=lambda word: (-counts[numbers[word]], word))
        self._columns = {word: column for column, word in enumerate(common[:_VOCABULARY])}
        self._frequencies: dict[str, int] = {word: counts[numbers[word]] for word in self._columns}
        return present[:, [numbers[word] for word in self._columns]].sorted_indices()


def word_matrix(texts: Sequence[str]) -> tuple[Any, dict[str, int]]:
    """`words_of` each text as a row, and each word's column.

    What lies between two spaces is read only once, however many texts have it.
    """
    by_piece, pieces = _numbered(map(str.split, texts))
    in_pieces, numbers = _numbered(map(stem, spelled_words(piece)) for piece in pieces)
    present = by_piece @ in_pieces
    # A text with no words is its own only word.
    wordless = np.flatnonzero(np.diff(present.indptr) == 0)
    own = [numbers[texts[row]] for row in wordless.tolist()]
    present.resize((len(texts), len(numbers)))
    present += sparse.csr_array((np.ones(len(own), np.float32), (wordless, own)), present.shape)
    present.data[:] = 1
    return present, numbers


def _numbered(rows: Iterable[Iterable[str]]) -> tuple[Any, dict[str, int]]:
    """A matrix of the rows, and the column of each string. Looking up another gives it the next."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    columns: list[int] = []
    ends = [0]
    for row in rows:
        columns.extend(map(numbers.__getitem__, row))
        ends.append(len(columns))
    return _matrix(columns, np.diff(ends).tolist(), len(numbers)), numbers


def _matrix(columns: Sequence[int], lengths: Iterable[int], width: int) -> Any:
    starts = np.cumsum([0, *lengths])
    cells = (np.ones(len(columns), np.float32), np.asarray(columns, np.int32), starts)
    return sparse.csr_array(cells, shape=(len(starts) - 1, width))


def _unit(rows: Floats) -> Floats:
    unit: Floats = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return unit


def _unit_rows(rows: Any) -> Any:
    lengths = np.maximum(np.sqrt((rows * rows).sum(axis=1)), 1e-9)
    return sparse.csr_array(rows * (1 / lengths)[:, None])


def _membership(groups: Ints) -> Any:
    return sparse.csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))


def _telling(present: Any) -> Floats:
    """How much each word says about its text: the share of the common words that it drives out.

    A greeting goes with anything and drives out little, however rare it is. "Password" drives out
    "parcel". This takes the place of a list of stop words, in any language.
    """
    counts = present.sum(axis=0)
    expected = np.outer(counts, counts[:_COMMON_WORDS] / present.shape[0])
    together = (present.T @ present[:, :_COMMON_WORDS]).toarray()
    missing: Floats = np.maximum(expected - together, 0).sum(axis=1) / expected.sum(axis=1)
    return np.maximum(missing, 0.01)


def _cluster(vectors: Any) -> tuple[Ints, Floats, Floats]:
    """Spherical k-means: each row's cluster, its closeness to the centre, and the centres."""
    sample = vectors
    if vectors.shape[0] > _FITTED_ROWS:
        worded = np.flatnonzero(np.diff(vectors.indptr))
        sample = vectors[np.random.default_rng(0).permutation(worded)[:_FITTED_ROWS]]
    centres = _seeds(sample)
    for rows in [sample] * (_ROUNDS - 1) + [vectors]:
        nearest = np.where(np.diff(rows.indptr) > 0, (rows @ centres.T).argmax(axis=1), -1)
        clusters = np.unique(nearest, return_inverse=True)[1]
        centres = _unit((_membership(clusters) @ rows).toarray())
    return clusters, (vectors @ centres.T)[np.arange(len(clusters)), clusters], centres


def _seeds(vectors: Any) -> Floats:
    """Drawn with a strong leaning to rows that are far from every seed so far."""
    draw = np.random.default_rng(0)
    distance = (np.diff(vectors.indptr) > 0).astype(float)
    seeds: list[Floats] = []
    while len(seeds) < _SUBCLUSTERS and distance.max() > 1e-3:
        odds = distance**4
        seeds.append(vectors[[draw.choice(len(odds), p=odds / odds.sum())]].toarray()[0])
        distance = np.minimum(distance, 1 - vectors @ seeds[-1])
    return np.array(seeds)


def _merge(profiles: Floats) -> Ints:
    """Each profile's cluster. The two most alike are added together, over and over."""
    products = profiles.astype(float) @ profiles.T
    cluster_of = np.arange(len(profiles))
    while True:
        lengths = np.maximum(np.sqrt(products.diagonal()), 1e-9)
        alike = np.triu(products / np.outer(lengths, lengths), 1)
        one, other = np.unravel_index(alike.argmax(), alike.shape)
        if alike[one, other] <= _MERGE_ABOVE:
            return np.unique(cluster_of, return_inverse=True)[1]
        products[one] += products[other]
        products[:, one] += products[:, other]
        products[other] = products[:, other] = 0
        cluster_of[cluster_of == other] = one
