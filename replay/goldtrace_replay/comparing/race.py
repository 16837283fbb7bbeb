"""The order of work for several candidates: the main pass in turns, then each one's reruns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from goldtrace_replay.gate.plan import GatePlan
from goldtrace_replay.gate.procedure import AttemptRequest, Decision, Sampler, decide, main_pass
from goldtrace_replay.gate.units import unit_of
from goldtrace_replay.gate.verdicts import worst
from goldtrace_schemas.attempt import Arm, Attempt
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case

ROUNDS = 5


class Version:
    """One version's attempts. Each is made once, however many decisions ask for it."""

    def __init__(self, arm: Arm, sampler: Sampler) -> None:
        self.arm = arm
        self.attempts: dict[tuple[str, int], Attempt] = {}
        self._sampler = sampler

    def make(self, requests: Sequence[AttemptRequest]) -> None:
        new = [r for r in requests if r.arm == self.arm and _key(r) not in self.attempts]
        for attempt in self._sampler(new) if new else ():
            self.attempts[attempt.case_id, attempt.index] = attempt

    def made(self, requests: Sequence[AttemptRequest]) -> list[Attempt]:
        keys = (_key(request) for request in requests if request.arm == self.arm)
        return [self.attempts[key] for key in keys if key in self.attempts]


def _key(request: AttemptRequest) -> tuple[str, int]:
    return request.case.id, request.number


@dataclass
class Entrant:
    plan: GatePlan
    version: Version
    stored_baseline: Sequence[Attempt] = ()  # the attempts of a recorded or frozen baseline


@dataclass(frozen=True)
class Result:
    decision: Decision
    stopped_after: int | None = None  # how many cases it had run when it was found hopeless


def race(
    entrants: Sequence[Entrant],
    baseline: Version | None = None,
    after_round: Callable[[], None] = lambda: None,
) -> list[Result]:
    """Decide each entrant by the gate's own procedure. All must have the same cases and repeats.

    `baseline` is the live baseline, if there is one. `after_round` may score attempts again.
    """
    plan = entrants[0].plan
    shared = [baseline] if baseline else []
    stopped: dict[int, Result] = {}
    finished: set[str] = set()
    for number, cases in enumerate(_rounds(plan.cases)):
        running = {at: each for at, each in enumerate(entrants) if at not in stopped}
        if not running:
            break
        # The versions take turns at going first, so that none gains from a warm cache.
        versions = [*shared, *(each.version for each in running.values())]
        first = number % len(versions)
        for version in versions[first:] + versions[:first]:
            version.make(main_pass(cases, plan.repeats, [version.arm]))
        after_round()
        finished.update(case.id for case in cases)
        for at, entrant in running.items() if len(finished) < len(plan.cases) else ():
            if decision := _if_hopeless(entrant, shared, finished):
                stopped[at] = Result(decision, len(finished))
    return [
        stopped.get(at) or Result(_finish(entrant, shared)) for at, entrant in enumerate(entrants)
    ]


def _rounds(cases: Sequence[Case]) -> list[list[Case]]:
    """Deal the units out arbitrarily, since a dataset may be sorted by topic or difficulty."""
    units = sorted({unit_of(case) for case in cases}, key=fingerprint)
    round_of = {unit: place % ROUNDS for place, unit in enumerate(units)}
    rounds: list[list[Case]] = [[] for _ in range(min(ROUNDS, len(units)))]
    for case in cases:
        rounds[round_of[unit_of(case)]].append(case)
    return rounds


def _if_hopeless(entrant: Entrant, shared: list[Version], finished: set[str]) -> Decision | None:
    """Give the decision if the gate blocks both on the cases so far and on the whole dataset.

    The first shows that the failures are beyond chance, and the second that the remaining cases
    could not lift the candidate over a floor.
    """
    plan, versions = entrant.plan, [entrant.version, *shared]

    def already_made(requests: Sequence[AttemptRequest]) -> Iterable[Attempt]:
        return [attempt for version in versions for attempt in version.made(requests)]

    so_far = replace(
        plan,
        cases=[case for case in plan.cases if case.id in finished],
        # A threshold that is taken literally says nothing about a part of the cases.
        settings=plan.settings.model_copy(update={"statistics": True}),
    )
    stored = [attempt for attempt in entrant.stored_baseline if attempt.case_id in finished]
    if worst(decide(so_far, already_made, stored).rules) != "block":
        return None
    decision = decide(plan, already_made, entrant.stored_baseline)
    return decision if worst(decision.rules) == "block" else None


def _finish(entrant: Entrant, shared: list[Version]) -> Decision:
    versions = [entrant.version, *shared]

    def sampler(requests: Sequence[AttemptRequest]) -> Iterable[Attempt]:
        for version in versions:
            version.make(requests)
        return [attempt for version in versions for attempt in version.made(requests)]

    return decide(entrant.plan, sampler, entrant.stored_baseline)
