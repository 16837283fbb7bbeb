"""Each canary's course. Of several servers that try the same move, the first in the log wins."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from goldtrace_collector.log.ledger import Decision, Stamp, View
from goldtrace_schemas.canary import CanaryState, Evidence, Transition
from goldtrace_schemas.errors import ConflictError, NotFoundError


class CandidateSeen(Decision):
    kind = "canary.candidate_seen.v1"
    name: str
    version: str
    workflow: str


class Started(Decision):
    kind = "canary.started.v1"
    id: str
    name: str
    version: str | None
    workflow: str | None  # that the run was of; None lets any workflow of that version in
    run_id: str | None
    forced: bool
    timeout: float
    share: float
    reason: str


class Moved(Decision):
    kind = "canary.moved.v1"
    id: str
    step: int | None  # how many transitions the watcher had seen; None for a move by hand
    state: CanaryState
    share: float
    reason: str
    evidence: Evidence


class ChecksFailed(Decision):
    kind = "canary.checks_failed.v1"
    trace_ids: list[str]


class RolloutCandidate(NamedTuple):
    """As an app's `Rollout` names it."""

    version: str
    workflow: str


@dataclass(frozen=True)
class Canary:
    started: Started
    version: str | None
    transitions: tuple[Transition, ...]
    # As it was at the last move, for when the traces are gone.
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def state(self) -> CanaryState:
        return self.transitions[-1].state

    @property
    def share(self) -> float:
        return self.transitions[-1].share

    def is_for(self, candidate: RolloutCandidate) -> bool:
        named = (None, candidate.workflow)
        return self.version == candidate.version and self.started.workflow in named


class Canaries(View):
    decisions = (CandidateSeen, Started, Moved, ChecksFailed)

    def __init__(self) -> None:
        self.by_id: dict[str, Canary] = {}  # oldest first
        self.seen: dict[str, list[RolloutCandidate]] = {}  # by name, oldest first
        self.failed_checks: set[str] = set()

    def newest(self, name: str, candidate: RolloutCandidate | None = None) -> Canary | None:
        named = (each for each in reversed(self.by_id.values()) if each.started.name == name)
        return next((each for each in named if not candidate or each.is_for(candidate)), None)

    def require(self, name: str) -> Canary:
        if canary := self.newest(name):
            return canary
        raise NotFoundError(f"No canary is named {name}. `goldtrace canary start` begins one.")

    def refuse_second(self, name: str) -> None:
        if (canary := self.newest(name)) and canary.state == "running":
            raise ConflictError(f"The canary {name} is running. Promote it or roll it back first.")

    def apply(self, decision: Decision, stamp: Stamp) -> None:
        match decision:
            case CandidateSeen():
                self._see(decision.name, RolloutCandidate(decision.version, decision.workflow))
            case Started():
                self.refuse_second(decision.name)
                first = _transition("running", decision, stamp)
                self.by_id[decision.id] = Canary(decision, decision.version, (first,))
            case Moved():
                self._move(decision, stamp)
            case ChecksFailed():
                self.failed_checks.update(decision.trace_ids)

    def _see(self, name: str, candidate: RolloutCandidate) -> None:
        if candidate not in self.seen.setdefault(name, []):
            self.seen[name].append(candidate)
        if (canary := self.newest(name)) and canary.version is None:
            self.by_id[canary.started.id] = replace(canary, version=candidate.version)

    def _move(self, move: Moved, stamp: Stamp) -> None:
        canary = self.by_id[move.id]
        if move.step not in (None, len(canary.transitions)):
            raise ConflictError("The canary has moved meanwhile.")
        if canary.state == "rolled_back" or canary.state == move.state == "promoted":
            raise ConflictError(
                f"The canary {canary.started.name} is already {canary.state.replace('_', ' ')}. "
                "`goldtrace canary start` begins another."
            )
        transitions = (*canary.transitions, _transition(move.state, move, stamp))
        self.by_id[move.id] = replace(canary, transitions=transitions, evidence=move.evidence)


def _transition(state: CanaryState, decision: Started | Moved, stamp: Stamp) -> Transition:
    return Transition(
        at=stamp.at, state=state, share=decision.share, reason=decision.reason, actor=stamp.actor
    )
