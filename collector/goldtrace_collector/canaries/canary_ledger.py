"""Each canary's course. Of several servers that try the same move, the first in the log wins."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from goldtrace_collector.log.ledger import Decision, Stamp, View
from goldtrace_schemas.canary import CanaryState, Evidence, Transition
from goldtrace_schemas.errors import ConflictError, NotFoundError
from goldtrace_schemas.wording import first_few

# An app that cannot reach the server goes on routing for 30 seconds, and its spans come later yet.
_LATE_REQUESTS = timedelta(seconds=60)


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


class ChecksBegun(Decision):
    kind = "canary.checks_begun.v1"
    ids: list[str]


class Counted(Decision):
    """The last requests of an ended canary are in, so these figures are final."""

    kind = "canary.counted.v1"
    id: str
    evidence: Evidence


class RolloutCandidate(NamedTuple):
    """As an app's `Rollout` names it."""

    version: str
    workflow: str


@dataclass(frozen=True)
class Canary:
    started: Started
    version: str | None
    transitions: tuple[Transition, ...]
    # As it was at the last move or the final count, for when the traces are gone.
    evidence: Evidence = field(default_factory=Evidence)
    is_counted: bool = False

    @property
    def state(self) -> CanaryState:
        return self.transitions[-1].state

    @property
    def share(self) -> float:
        return self.transitions[-1].share

    @property
    def final_count_due(self) -> datetime | None:
        """When its last request will have finished or timed out. None while it runs."""
        ended = next((each.at for each in self.transitions if each.state != "running"), None)
        return ended and ended + _LATE_REQUESTS + timedelta(seconds=self.started.timeout)

    def is_for(self, candidate: RolloutCandidate) -> bool:
        named = (None, candidate.workflow)
        return self.version == candidate.version and self.started.workflow in named


class Canaries(View):
    decisions = (CandidateSeen, Started, Moved, Counted, ChecksBegun, ChecksFailed)

    def __init__(self) -> None:
        self.by_id: dict[str, Canary] = {}  # oldest first
        self.seen: dict[str, list[RolloutCandidate]] = {}  # by name, oldest first
        self.failed_checks: set[str] = set()
        self.checked: set[str] = set()  # the ids of canaries that a shadow has looked at

    def named(self, name: str) -> list[Canary]:
        """List the canaries of a rollout, newest first."""
        return [each for each in reversed(self.by_id.values()) if each.started.name == name]

    def newest(self, name: str, candidate: RolloutCandidate | None = None) -> Canary | None:
        named = self.named(name)
        return next((each for each in named if not candidate or each.is_for(candidate)), None)

    def require(self, name: str, version: str | None = None, id: str | None = None) -> Canary:
        """Find the newest canary of the name that has the version and the id, where given."""
        if not (named := self.named(name)):
            raise NotFoundError(f"No canary is named {name}. `goldtrace canary start` begins one.")
        for each in named:
            if version in (None, each.version) and id in (None, each.started.id):
                return each
        wanted = [f"the {k} {v}" for k, v in (("version", version), ("id", id)) if v is not None]
        known = first_few([f"{each.version} (id {each.started.id})" for each in named])
        raise NotFoundError(f"No canary of {name} has {' and '.join(wanted)}. It has: {known}.")

    def refuse_promoted(self, name: str, version: str | None, workflow: str | None) -> None:
        """A second canary of a promoted candidate would take it back down to the first share."""
        same = (
            each
            for each in self.named(name)
            if version and each.version == version
            if workflow is None or each.started.workflow in (None, workflow)
        )
        if (earlier := next(same, None)) and earlier.state == "promoted":
            raise ConflictError(
                f"{version} is already promoted. Deploy the next candidate, or give its --version."
            )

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
            case Counted():
                canary = self.by_id[decision.id]
                self.by_id[decision.id] = replace(
                    canary, evidence=decision.evidence, is_counted=True
                )
            case ChecksBegun():
                self.checked.update(decision.ids)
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
            raise ConflictError(self._already(canary))
        transitions = (*canary.transitions, _transition(move.state, move, stamp))
        evidence = canary.evidence if canary.is_counted else move.evidence
        self.by_id[move.id] = replace(canary, transitions=transitions, evidence=evidence)

    def _already(self, canary: Canary) -> str:
        name, last = canary.started.name, canary.transitions[-1]
        others = [
            f"{each.version or 'another'} is {each.state}"
            for each in self.named(name)
            if each is not canary and each.state != "rolled_back"
        ]
        return (
            f"The canary of {canary.version or 'the candidate'} in {name} is already "
            f"{last.state.replace('_', ' ')}, by {last.actor}, so nothing was changed. "
        ) + (
            f"Of its other versions, {first_few(others)}: open one, or name it with --version."
            if others
            else "`goldtrace canary start` begins another."
        )


def _transition(state: CanaryState, decision: Started | Moved, stamp: Stamp) -> Transition:
    return Transition(
        at=stamp.at, state=state, share=decision.share, reason=decision.reason, actor=stamp.actor
    )
