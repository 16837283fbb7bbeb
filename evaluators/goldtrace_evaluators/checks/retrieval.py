"""How well a run's retrievers ranked the documents that its case needs."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import Field, FiniteFloat

from goldtrace_evaluators.check import Check, Context, Subject, UndecidedError, measured
from goldtrace_evaluators.fields import Text
from goldtrace_evaluators.registry import evaluator
from goldtrace_evaluators.settings import Numeric
from goldtrace_evaluators.values import is_number, structured
from goldtrace_schemas.case import RELEVANT_IDS, Case
from goldtrace_schemas.score import Score
from goldtrace_schemas.trace import Recording, Retrieval
from goldtrace_schemas.wording import first_few, one_line

_RAN = (None, "local", "live")


def _discounted(gains: Iterable[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


# Each takes the grades of the first k documents, those of all the relevant ones, best first, and k.
# The definitions are trec_eval's.
_METRICS: dict[str, Callable[[Sequence[float], Sequence[float], int], float]] = {
    "recall": lambda found, ideal, k: sum(map(bool, found)) / len(ideal),
    "precision": lambda found, ideal, k: sum(map(bool, found)) / k,
    "mrr": lambda found, ideal, k: next((1 / at for at, gain in enumerate(found, 1) if gain), 0),
    "ndcg": lambda found, ideal, k: _discounted(found) / _discounted(ideal[:k]),
}


class RetrievalSettings(Numeric):
    """A number from 0 to 1 for how well the relevant documents were ranked."""

    type: Literal["retrieval"]
    metric: Literal["recall", "precision", "mrr", "ndcg"] = Field(
        "recall", description="What is measured."
    )
    k: int = Field(10, ge=1, description="How many of the first documents count.")
    retriever: Text | None = Field(None, description="The retriever to read; default: all.")
    threshold: FiniteFloat | None = Field(
        None, gt=0, le=1, description="Pass a case at or above this, in place of gating the mean."
    )


@evaluator(RetrievalSettings)
class RetrievalQuality(Check[RetrievalSettings]):
    instant = True
    layer = "golden"
    needs_expected = True
    reads_output = False

    def __init__(self, settings: RetrievalSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.numeric = settings.threshold is None

    def skip_reason(self, case: Case) -> str | None:
        if self._relevant(case):
            return None
        return f"the case has no `{RELEVANT_IDS}`, and no approved documents"

    def score(self, subject: Subject) -> Score:
        settings, relevant = self.settings, self._relevant(subject.case)
        calls = self._calls(subject.trace)
        if replayed := [call.name for call in calls if call.answered_from not in _RAN]:
            raise UndecidedError(
                f"`{replayed[0]}` was answered from the recording, which shows nothing of how it "
                f"ranks now; add `tools: {{{replayed[0]}: live}}`"
            )
        ranking = _ranking(calls)[: settings.k]
        # A retriever may return bare ids, but a document's prose is never one.
        has_ids = any(document.id for call in calls for document in call.documents)
        if not has_ids and _is_prose(ranking) and not _is_prose(relevant):
            raise UndecidedError("the documents have no ids; have the retriever give each an `id`")
        found = [relevant.get(key, 0) for key in ranking]
        value = _METRICS[settings.metric](found, sorted(relevant.values())[::-1], settings.k)
        missing = [one_line(key, 40) for key in relevant if key not in ranking]
        reason = f"the first {settings.k} lack {first_few(missing)}" if missing else None
        return measured(value, settings.threshold, reason if calls else "nothing was retrieved")

    def _calls(self, recording: Recording) -> list[Retrieval]:
        return [
            each for each in recording.retrievals if self.settings.retriever in (None, each.name)
        ]

    def _relevant(self, case: Case) -> dict[str, float]:
        """Map each relevant document to its grade."""
        if case.metadata.get(RELEVANT_IDS) not in (None, ""):
            return _grades(case.metadata[RELEVANT_IDS])
        recorded, review = case.recorded, case.review
        # A corrected answer may have come from the wrong documents, and a hand-written case's
        # recording was never looked at.
        if not (recorded and (review.verdict == "approved" if review else recorded.has_outcome)):
            return {}
        return dict.fromkeys(_ranking(self._calls(recorded))[: self.settings.k], 1)


def _ranking(calls: Sequence[Retrieval]) -> list[str]:
    """List the documents in the order that they came, each once. Text stands in for an id."""
    return list(dict.fromkeys(each.id or each.content for c in calls for each in c.documents))


def _is_prose(keys: Iterable[str]) -> bool:
    return any(" " in key for key in keys)


def _grades(given: Any) -> dict[str, float]:
    """Read a list of ids, a map of ids to grades, or a spreadsheet's cell that holds either."""
    given = structured(given)
    if isinstance(given, str):
        cell = re.sub(r"^\[|\]$", "", given.strip())  # pandas writes a list as Python does.
        given = list(filter(None, (part.strip(" \t\r'\"") for part in re.split(r"[,;|\n]", cell))))
    if isinstance(given, Mapping) and all(map(is_number, given.values())):
        return {str(key): grade for key, grade in given.items() if grade > 0}
    ids = given if isinstance(given, list) else [given]
    if all(type(each) in (str, int) for each in ids):
        return dict.fromkeys(map(str, ids), 1)
    raise UndecidedError(
        f'`{RELEVANT_IDS}` must be a list of ids, or a map of ids to grades such as {{"d7": 2}}'
    )
