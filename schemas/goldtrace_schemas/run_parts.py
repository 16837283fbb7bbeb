"""A run too large for one request, as a head and parts.

The head is the run without its cases and attempts. Each part holds some cases with all their
attempts, so that a page, a sign-off or an erasure reads only the parts that it needs.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, Self

from pydantic import Field, model_validator

from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.run import Run
from goldtrace_schemas.sharing import SharedWriter, SharingDocument

PART_BYTES = 2**20


class RunPart(SharingDocument):
    run_id: str
    dataset_cases: list[Case] = Field(default_factory=list)
    draws: list[Attempt] = Field(default_factory=list)
    places: list[int] = Field(default_factory=list)  # of each attempt, among all the run's
    erased: list[str] = Field(default_factory=list)  # the ids of cases that were taken out

    @model_validator(mode="after")
    def _place_every_attempt(self) -> Self:
        if len(self.places) != len(self.draws):
            raise ValueError("`places` must have a number for each of `draws`")
        return self

    def only(self, case_ids: Container[str]) -> Self:
        kept = [at for at, attempt in enumerate(self.draws) if attempt.case_id in case_ids]
        changes = {
            "dataset_cases": [case for case in self.dataset_cases if case.id in case_ids],
            "draws": [self.draws[at] for at in kept],
            "places": [self.places[at] for at in kept],
        }
        return self.model_copy(update=changes)

    def stored_json(self) -> dict[str, Any]:
        writer = SharedWriter(RunPart)
        value: dict[str, Any] = {"dataset_cases": []}
        value |= writer.dump(self, mode="json")
        return value | writer.shared()

    def case_ids(self) -> list[str]:
        named = [case.id for case in self.dataset_cases] + [each.case_id for each in self.draws]
        return list(dict.fromkeys(named))


def head_of(run: Run) -> Run:
    return run.model_copy(update={"dataset_cases": [], "draws": []})


def split(run: Run) -> Iterator[dict[str, Any]]:
    """Yield the JSON of each part."""
    case_ids = [case.id for case in run.dataset_cases]
    attempted = [attempt.case_id for attempt in run.draws]
    return split_lazily(
        run.id, case_ids, run.dataset_cases.__getitem__, attempted, run.draws.__getitem__
    )


def split_lazily(
    run_id: str,
    case_ids: Sequence[str],
    case_at: Callable[[int], Case],
    attempted: Sequence[str],
    attempt_at: Callable[[int], Attempt],
) -> Iterator[dict[str, Any]]:
    """Like `split`, but ask for each case and attempt only when its part is made.

    `attempted` has the case's id for each attempt. A part ends with the case that takes it past
    `PART_BYTES`.
    """
    cases, places = _places(case_ids), _places(attempted)
    waiting = list(reversed({**cases, **places}))
    while waiting:
        writer, size = SharedWriter(RunPart), 0
        part: dict[str, Any] = {"run_id": run_id, "dataset_cases": [], "draws": [], "places": []}
        while waiting and size + writer.size < PART_BYTES:
            case_id = waiting.pop()
            dumped = {
                "dataset_cases": [writer.dump(case_at(at), mode="json") for at in cases[case_id]],
                "draws": [writer.dump(attempt_at(at), mode="json") for at in places[case_id]],
                "places": places[case_id],
            }
            size += len(json.dumps(dumped))
            for name, more in dumped.items():
                part[name] += more
        yield part | writer.shared()


def _places(ids: Sequence[str]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for place, each in enumerate(ids):
        places[each].append(place)
    return places


def join(head: Run, parts: Iterable[RunPart]) -> Run:
    cases, placed = list(head.dataset_cases), list(enumerate(head.draws))
    for part in parts:
        cases += part.dataset_cases
        placed += zip(part.places, part.draws, strict=True)
    draws = [attempt for _, attempt in sorted(placed, key=lambda pair: pair[0])]
    return head.model_copy(update={"dataset_cases": cases, "draws": draws})
