"""Which traces were deleted, and how far their purge has come."""

from collections.abc import Iterable
from typing import Literal

from goldtrace_collector.log.ledger import Decision, Ledger, Stamp, View

Stage = Literal["erased", "purged"]


class TracesDeleted(Decision):
    """Names ids alone, so that nothing says whose traces they were."""

    kind = "deletion.requested.v1"
    trace_ids: list[str]
    erase_copies: bool


class StageReached(Decision):
    """Erased: what was copied from the traces cannot be read. Purged: no file holds any of it."""

    kind = "deletion.stage_reached.v1"
    stage: Stage
    requests: int  # holds for that many, counted from the first


class Deletions(View):
    decisions = (TracesDeleted, StageReached)

    def __init__(self) -> None:
        self.requests: list[TracesDeleted] = []
        self.deleted: set[str] = set()
        self.with_copies: set[str] = set()
        self.reached: dict[Stage, int] = {"erased": 0, "purged": 0}

    def apply(self, decision: Decision, stamp: Stamp) -> None:
        match decision:
            case TracesDeleted():
                self.requests.append(decision)
                self.deleted.update(decision.trace_ids)
                if decision.erase_copies:
                    self.with_copies.update(decision.trace_ids)
            case StageReached():
                self.reached[decision.stage] = max(self.reached[decision.stage], decision.requests)

    def short_of(self, stage: Stage) -> list[TracesDeleted]:
        return self.requests[self.reached[stage] :]


def deleted_among(
    ledger: Ledger, project: str, trace_ids: Iterable[str], *, max_age: float = 0
) -> set[str]:
    with ledger.reading(project, Deletions, max_age=max_age) as view:
        return view.deleted.intersection(trace_ids) if view.deleted else set()
