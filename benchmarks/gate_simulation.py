"""How often the gate blocks, warns and passes, on simulated workflows whose quality is known.

    python benchmarks/gate_simulation.py [--trials N] [--scenario NAME]...

Every trial goes through the product's own plan, procedure and default rules, with latency made
blocking. Only the workflow and the judge are simulated, and their parameters are assumptions:

- 85% of cases fail the golden check 0.5% of the time, the rest at a rate from Beta(1.5, 4).
- 90% of cases hallucinate 0.5% of the time, the rest at a rate from Beta(1, 4).
- A case is in the dataset only if its recorded run passed, as with reviewed traces.
- 0.2% of outputs miss the schema. Latency and cost are log-normal; 3% of calls take thrice as long.
"""

import argparse
import math
import os
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from goldtrace_replay.gate.plan import make_plan
from goldtrace_replay.gate.procedure import AttemptRequest, decide, main_pass
from goldtrace_replay.gate.settings import GateSettings
from goldtrace_replay.gate.verdicts import worst
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.score import EvaluatorInfo, Score
from goldtrace_schemas.trace import Recording, Usage

BASELINES = ("recorded", "frozen", "live")
SIZES = (20, 50, 200)

EVALUATORS = {
    "schema": EvaluatorInfo(type="json_schema", layer="format", version="1"),
    "golden": EvaluatorInfo(type="equals", layer="golden", version="1"),
    "hallucination": EvaluatorInfo(type="judge", layer="judge", version="1"),
}
SETTINGS = GateSettings.model_validate(
    {
        "gate": {
            "schema": {"min": "99%"},
            "golden": {"min": "90%"},
            "hallucination": {"max_drop": "0%"},
            "latency": {"max_increase": "20%", "blocking": True},
            "cost": {"max_increase": "30%"},
        }
    }
)
SCORES = {False: Score(status="pass"), True: Score(status="fail")}
USAGE = Usage(input_tokens=500, output_tokens=50)


@dataclass(frozen=True)
class Scenario:
    broken: float = 0  # the share of cases that always fail the golden check
    diffuse: float = 0  # the extra chance that any run fails it
    hallucination: float = 0
    latency: float = 1
    cost: float = 1
    # Above 0, each version always words a case the same way, and a judge that errs this often
    # on a wording scores both the golden and the hallucination check.
    judge_error: float = 0
    targets: tuple[tuple[str, str, float], ...] = ()


SCENARIOS = {
    "unchanged": Scenario(targets=(("block", "≤", 1), ("pass", "≥", 85))),
    "broken-20": Scenario(broken=0.2, targets=(("block", "≥", 99),)),
    "broken-10": Scenario(broken=0.1, targets=(("pass", "≤", 1),)),
    "rewording": Scenario(judge_error=0.03, targets=(("block", "≤", 1),)),
    "diffuse-20": Scenario(diffuse=0.2),
    "hallucination+15": Scenario(hallucination=0.15),
    "latency+35": Scenario(latency=1.35),
    "cost+45": Scenario(cost=1.45),
}


class World:
    """One dataset, and the two versions of a workflow that run on it."""

    def __init__(self, size, scenario, rng):
        self.scenario, self.rng = scenario, rng
        self.cases = [Case(id=str(number), input=number) for number in range(size)]
        self.traits = {
            case.id: (self.selected(0.85, 1.5), self.selected(0.9, 1), rng.lognormvariate(0, 0.5))
            for case in self.cases
        }
        broken = math.floor(size * scenario.broken + rng.random())
        self.broken = {case.id for case in rng.sample(self.cases, broken)}
        self.verdicts = {}
        self.calls = 0

    def selected(self, easy_share, shape):
        """A case's failure rate, given that its recorded run passed."""
        while True:
            rate = 0.005 if self.rng.random() < easy_share else self.rng.betavariate(shape, 4)
            if self.rng.random() >= rate:
                return rate

    def judge(self, check, request, failed):
        if not self.scenario.judge_error:
            return SCORES[failed]
        wording = f"{check} {request.case.id} {request.arm} {failed}"
        if wording not in self.verdicts:
            mistaken = self.rng.random() < self.scenario.judge_error
            status = "fail" if failed != mistaken else "pass"
            self.verdicts[wording] = Score(status=status, judged=wording)
        return self.verdicts[wording]

    def attempt(self, request, *, recorded=False):
        rng = self.rng
        wrong, invents, size = self.traits[request.case.id]
        change = self.scenario if request.arm == "candidate" else SCENARIOS["unchanged"]
        wrong += (1 - wrong) * change.diffuse
        invents += (1 - invents) * change.hallucination
        if request.arm == "candidate" and request.case.id in self.broken:
            wrong = 1

        def happens(chance):
            return not recorded and rng.random() < chance

        stall = 3 if rng.random() < 0.03 else 1
        recording = Recording(
            latency_ms=1000 * size * math.exp(rng.gauss(0, 0.25)) * stall * change.latency,
            cost_usd=0.001 * size * math.exp(rng.gauss(0, 0.2)) * change.cost,
            usage=USAGE,
        )
        return Attempt(
            status="ok",
            recording=recording,
            case_id=request.case.id,
            arm=request.arm,
            index=request.number,
            rerun=request.rerun,
            scores={
                "schema": SCORES[happens(0.002)],
                "golden": self.judge("golden", request, happens(wrong)),
                "hallucination": self.judge("hallucination", request, happens(invents)),
            },
        )

    def sampler(self, requests):
        self.calls += len(requests)
        return map(self.attempt, requests)


def trial(baseline, size, scenario, rng):
    world = World(size, scenario, rng)
    plan = make_plan(SETTINGS, EVALUATORS, world.cases, baseline)
    stored = []
    if baseline == "frozen":
        stored = map(world.attempt, main_pass(world.cases, plan.repeats, ["baseline"]))
    elif baseline == "recorded":
        stored = [
            world.attempt(AttemptRequest(case, "baseline", 0), recorded=True)
            for case in world.cases
        ]
    return decide(plan, world.sampler, stored).rules, world.calls


def simulate(name, baseline, size, trials):
    """The percentage of each verdict, and the mean number of workflow calls."""
    rng = random.Random(f"{name} {baseline} {size}")
    verdicts, calls = Counter(), 0
    for _ in range(trials):
        rules, made = trial(baseline, size, SCENARIOS[name], rng)
        verdicts[worst(rules)] += 1
        calls += made
    return {v: 100 * verdicts[v] / trials for v in ("block", "warn", "pass")}, calls / trials


def missed_targets(name, shares):
    return [
        f"{verdict} {sign} {bound}%"
        for verdict, sign, bound in SCENARIOS[name].targets
        if (shares[verdict] > bound if sign == "≤" else shares[verdict] < bound)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=600, help="for each cell (default 600)")
    parser.add_argument(
        "--scenario",
        action="append",
        choices=SCENARIOS,
        help="may be repeated (default: those with a target)",
    )
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    names = arguments.scenario or [name for name, each in SCENARIOS.items() if each.targets]
    cells = [(name, baseline, size) for name in names for baseline in BASELINES for size in SIZES]
    print(f"{arguments.trials} trials a cell")
    print(f"{'scenario':17}{'baseline':9}{'cases':>6}{'block%':>8}{'warn%':>8}{'pass%':>8}  calls")
    failures = 0
    with ProcessPoolExecutor(arguments.processes) as pool:
        futures = [pool.submit(simulate, *cell, arguments.trials) for cell in cells]
        for (name, baseline, size), future in zip(cells, futures, strict=True):
            shares, calls = future.result()
            missed = missed_targets(name, shares)
            failures += bool(missed)
            figures = "".join(f"{share:8.1f}" for share in shares.values())
            remark = f"  MISSED {', '.join(missed)}" if missed else ""
            print(f"{name:17}{baseline:9}{size:6}{figures}{calls:7.0f}{remark}", flush=True)
    print(f"{failures} cells missed a target." if failures else "Every target was met.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
