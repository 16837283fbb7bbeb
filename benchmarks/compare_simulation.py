"""How often `compare` calls one of several equal candidates better, and what it recommends.

    python benchmarks/compare_simulation.py [--trials N]

Every trial goes through the product's own rounds, early stopping, gate and standings. Only the
workflow is simulated, by `gate_simulation.py`, whose noise is fitted to real reruns of GPT-4o.
"""

import argparse
import os
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from copy import copy
from dataclasses import dataclass
from datetime import UTC, datetime

import gate_simulation as gate

from goldtrace_replay.comparing.race import Entrant, Version, race
from goldtrace_replay.comparing.standings import Standings
from goldtrace_replay.gate.plan import make_plan
from goldtrace_replay.gate.procedure import AttemptRequest
from goldtrace_replay.gate.verdicts import is_undecided, worst
from goldtrace_schemas.run import Run, VersionInfo

CANDIDATES = 5
STARTED_AT = datetime.now(UTC)


@dataclass(frozen=True)
class Field:
    noise: gate.Scenario
    # Each candidate finds other cases hard, as different models of equal merit do.
    own_weaknesses: bool = False
    broken: float = (
        0  # the share of cases that the first candidate, which is cheapest, always fails
    )


FIELDS = {
    "equal": Field(gate.Scenario()),
    "equal-agents": Field(gate.Scenario(gate.AGENT, unscored=0.25)),
    "equal-but-unlike": Field(gate.Scenario(), own_weaknesses=True),
    "cheapest-broken": Field(gate.Scenario(), broken=0.3),
}
COLUMNS = ("winner", "any pair", "blocked pick", "picked first", "stopped", "rest stopped")


def worlds(field, size, rng):
    """Give the baseline's world, and each candidate's."""
    shared = gate.World(size, field.noise, rng)
    own = [copy(shared) for _ in range(CANDIDATES)]
    for world in own if field.own_weaknesses else ():
        drawn = gate.World(size, field.noise, rng).traits
        world.traits = {case: (*drawn[case][:2], shared.traits[case][2]) for case in drawn}
    if field.broken:
        own[0].scenario = gate.Scenario(cost=0.5)
        own[0].broken = {case.id for case in rng.sample(shared.cases, int(size * field.broken))}
    return shared, own


def run_of(number, cases, decision):
    return Run.model_construct(
        id=str(number),
        started_at=STARTED_AT,
        verdict=worst(decision.rules),
        undecided=is_undecided(decision.rules),
        dataset_hash="",
        candidate=VersionInfo(reference=str(number)),
        evaluators=gate.EVALUATORS,
        rules=decision.rules,
        cases=[],
        dataset_cases=cases,
        draws=decision.attempts,
    )


def trial(field, baseline, size, rng):
    shared, own = worlds(field, size, rng)
    plan = make_plan(gate.SETTINGS, gate.EVALUATORS, shared.cases, baseline)
    stored = []
    if baseline == "frozen":
        stored = gate.frozen_attempts(shared.cases, plan.checks, shared.attempt)
    elif baseline == "recorded":
        requests = (AttemptRequest(case, "baseline", 0) for case in shared.cases)
        stored = [shared.attempt(request, recorded=True) for request in requests]
    entrants = [Entrant(plan, Version("candidate", world.sampler), stored) for world in own]
    results = race(entrants, Version("baseline", shared.sampler) if baseline == "live" else None)
    runs = [run_of(at, shared.cases, result.decision) for at, result in enumerate(results)]
    standings = Standings(runs)
    picks = [Standings(runs, prefer).recommended for prefer in ("fastest", "best")]
    sound = runs[1:] if field.broken else runs
    return {
        "winner": standings.clear_winner is not None,
        "any pair": any(
            found.is_real and {ahead.run.id, behind.run.id} <= {run.id for run in sound}
            for ahead, behind, found in standings.pairs
        ),
        "blocked pick": any(
            pick.run.verdict == "block" or pick.run.undecided
            for pick in filter(None, [standings.recommended, *picks])
        ),
        "picked first": bool(standings.recommended and standings.recommended.run is runs[0]),
        "stopped": results[0].stopped_after is not None,
        "rest stopped": sum(bool(each.stopped_after) for each in results[1:]) / (CANDIDATES - 1),
    }


def simulate(name, baseline, size, trials):
    """Give the percentage of trials for each of `COLUMNS`."""
    rng = random.Random(f"{name} {baseline} {size}")
    counts = Counter()
    for _ in range(trials):
        counts.update(
            {key: float(n) for key, n in trial(FIELDS[name], baseline, size, rng).items()}
        )
    return {column: 100 * counts[column] / trials for column in COLUMNS}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=100, help="for each cell (default 100)")
    parser.add_argument("--baseline", choices=gate.BASELINES, default="live")
    parser.add_argument("--size", type=int, action="append", help="cases; may be repeated")
    parser.add_argument("--field", action="append", choices=FIELDS, help="may be repeated")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    cells = [
        (name, arguments.baseline, size)
        for name in arguments.field or FIELDS
        for size in arguments.size or (20, 100)
    ]
    print(f"{arguments.trials} trials a cell, in percent. `stopped` is the first candidate, and")
    print("`rest stopped` the share of the others that were stopped.")
    print(f"{'candidates':18}{'cases':>6}{''.join(f'{column:>14}' for column in COLUMNS)}")
    missed = 0
    with ProcessPoolExecutor(arguments.processes) as pool:
        futures = [pool.submit(simulate, *cell, arguments.trials) for cell in cells]
        for (name, _, size), future in zip(cells, futures, strict=True):
            shares = future.result()
            missed += shares["winner"] > 5 or shares["blocked pick"] > 0
            print(f"{name:18}{size:6}{''.join(f'{s:14.1f}' for s in shares.values())}", flush=True)
    print(f"{missed} cells missed a target." if missed else "Every target was met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
