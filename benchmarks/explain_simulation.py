"""How often `explain` names exactly the guilty edits among 16, and how many calls that takes.

    python benchmarks/explain_simulation.py [--trials N] [--scenario NAME]...

Every trial freezes a baseline of 100 cases, replays a change through the product's own gate, and
hands that run to the product's own choice of cases and search. Only the workflow is simulated, with
the real rerun noise that `gate_simulation.py` describes. The rest is assumed: each guilty edit
breaks 3 to 10 cases, drawn at random, so that two edits may break the same case.
"""

import argparse
import random
import sys
from dataclasses import dataclass
from statistics import fmean

from gate_simulation import AGENT, RERUNS, SCORES, SETTINGS, fitted_beta, frozen_attempts

from goldtrace_replay.explaining.search import find_causes
from goldtrace_replay.explaining.symptoms import broken_cases
from goldtrace_replay.gate.plan import make_plan
from goldtrace_replay.gate.procedure import AttemptRequest, decide
from goldtrace_replay.gate.statistics import quantile
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.score import EvaluatorInfo
from goldtrace_schemas.trace import Recording

EDITS = 16
CASES = [Case(id=str(number), input=number) for number in range(100)]
EVALUATORS = {"golden": EvaluatorInfo(type="equals", layer="golden", version="1")}
RECORDING = Recording()


@dataclass(frozen=True)
class Scenario:
    causes: int = 1
    together: int = 1  # the edits that each cause takes
    reach: tuple[int, int] = (3, 10)  # the fewest and most cases that a cause breaks
    harm: float = 1  # the chance that a cause spoils an attempt
    dependencies: int = 0  # edits that do not import without a certain other one
    halves: int = 0  # pairs of edits that are harmless together, and alone break every case
    drifted: int = 0  # cases that now fail in every version
    counts: tuple[int, ...] = RERUNS
    has_target: bool = True


SCENARIOS = {
    "one": Scenario(),
    "two": Scenario(causes=2),
    "three": Scenario(causes=3),
    "pair": Scenario(together=2),
    "imports": Scenario(causes=2, dependencies=4),
    "halves": Scenario(halves=2),
    "wide": Scenario(reach=(11, 30)),
    "drift": Scenario(drifted=5),
    "drift-alone": Scenario(causes=0, drifted=5),
    "harm-80": Scenario(harm=0.8),
    "half": Scenario(reach=(40, 60), has_target=False),
    "all": Scenario(reach=(100, 100), has_target=False),
    "one-case": Scenario(reach=(1, 1), has_target=False),
    "agent": Scenario(causes=2, counts=AGENT, has_target=False),
}


class World:
    def __init__(self, scenario, rng):
        self.scenario, self.rng = scenario, rng
        right, wrong = fitted_beta(scenario.counts)
        # Each case is in the dataset because one run of it passed.
        self.noise = {case.id: rng.betavariate(wrong, right + 1) for case in CASES}
        self.guilty = rng.sample(range(EDITS), scenario.causes * scenario.together)
        self.causes = [
            (set(self.guilty[at :: scenario.causes]), self.some(rng.randint(*scenario.reach)))
            for at in range(scenario.causes)
        ]
        innocent = [edit for edit in range(EDITS) if edit not in self.guilty]
        needed = rng.sample(innocent, scenario.dependencies)
        others = [edit for edit in range(EDITS) if edit not in needed]
        self.needs = {rng.choice(others): edit for edit in needed}
        self.halves = rng.sample(innocent, 2 * scenario.halves)
        self.drifted = set()
        self.calls = 0

    def some(self, count):
        return {case.id for case in self.rng.sample(CASES, count)}

    def attempt(self, request, subset=frozenset()):
        case, chance = request.case.id, self.rng.random
        self.calls += 1
        failed = case in self.drifted or chance() < self.noise[case]
        for edits, cases in self.causes:
            failed |= edits <= subset and case in cases and chance() < self.scenario.harm
        for one, other in zip(self.halves[::2], self.halves[1::2], strict=True):
            failed |= (one in subset) != (other in subset)
        return Attempt(
            status="ok",
            recording=RECORDING,
            case_id=case,
            arm=request.arm,
            index=request.number,
            rerun=request.rerun,
            scores={"golden": SCORES[failed]},
        )


def trial(scenario, rng):
    """Say whether the answer was exact and blamed an innocent edit, and count the calls."""
    world, everything = World(scenario, rng), frozenset(range(EDITS))
    plan = make_plan(SETTINGS, EVALUATORS, CASES, "frozen")
    frozen = frozen_attempts(CASES, plan.checks, world.attempt)
    world.drifted, world.calls = world.some(scenario.drifted), 0
    run = decide(plan, lambda asked: [world.attempt(each, everything) for each in asked], frozen)
    replay_calls, world.calls = world.calls, 0
    symptoms = broken_cases(run.attempts, plan.checks)

    def run_subset(subset, cases):
        if any(edit in subset and other not in subset for edit, other in world.needs.items()):
            return [None] * len(cases)
        requests = (AttemptRequest(CASES[int(case)], "candidate", 0) for case in cases)
        return [symptoms[each.case.id].shown_by(world.attempt(each, subset)) for each in requests]

    causes = find_causes(EDITS, list(symptoms), run_subset).causes
    blamed = {edit for cause in causes for edit in cause.edits}
    named = {case for cause in causes for case in cause.cases}
    broken = {case for _, cases in world.causes for case in cases} - world.drifted
    return (
        blamed == set(world.guilty),
        not blamed <= set(world.guilty),
        len(named & broken) / len(broken) if broken else 1,
        len(named - broken),
        replay_calls,
        world.calls,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=300, help="for each scenario (default 300)")
    parser.add_argument("--scenario", action="append", choices=SCENARIOS, help="may be repeated")
    parser.add_argument("--seed", default="0")
    arguments = parser.parse_args()
    print("scenario     exact%  innocent%  cases named%  wrong cases  replay  explain  (95th pct)")
    failures = 0
    for name in arguments.scenario or SCENARIOS:
        scenario, rng = SCENARIOS[name], random.Random(f"{name} {arguments.seed}")
        trials = [trial(scenario, rng) for _ in range(arguments.trials)]
        exact, innocent, named, wrong, replay, calls = map(fmean, zip(*trials, strict=True))
        too_dear = scenario.causes == 1 and calls > 3 * len(CASES)
        missed = scenario.has_target and (exact < 0.95 or innocent > 0.02 or too_dear)
        failures += missed
        print(
            f"{name:12}{100 * exact:7.1f}{100 * innocent:11.1f}{100 * named:14.1f}{wrong:13.2f}"
            f"{replay:8.0f}{calls:9.0f}{quantile([each[-1] for each in trials], 0.95):12.0f}"
            + ("  MISSED" if missed else ""),
            flush=True,
        )
    print(f"{failures} scenarios missed a target." if failures else "Every target was met.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
