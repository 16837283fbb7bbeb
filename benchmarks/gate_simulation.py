"""How often the gate blocks, warns and passes, on simulated workflows whose quality is known.

    python benchmarks/gate_simulation.py [--trials N] [--scenario NAME]...

Every trial goes through the product's own freeze depth, plan, procedure and default rules. Only
the workflow and the judge are simulated. Each case has a pass rate of its own, drawn from a Beta
distribution fitted by moments to real runs of GPT-4o:

- `RERUNS`: 1,407 questions asked five times at temperature 0 (breckbaldwin/llm-stability).
- `AGENT`: the 50 airline tasks of tau-bench, tried four times each (sierra-research/tau-bench).

A case is in the dataset only if its recorded run passed, as with reviewed traces, unless the
scenario says `unreviewed`. The rest is assumed: 10% of cases hallucinate at a rate from Beta(1, 4)
and the others at 0.5%; 0.2% of outputs miss the schema; latency and cost are log-normal, and 3% of
calls take thrice as long. `gate_airline.py` plays the agent's real trials instead.
"""

import argparse
import math
import os
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from goldtrace_replay.gate.depth import flaky_depth, frozen_depth
from goldtrace_replay.gate.plan import make_plan
from goldtrace_replay.gate.procedure import AttemptRequest, decide, main_pass
from goldtrace_replay.gate.settings import GateSettings
from goldtrace_replay.gate.verdicts import exit_code, worst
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
SETTINGS = GateSettings()
OUTCOMES = ("block", "undecided", "warn", "pass")
# How many cases were right in none, one, two… of their runs.
RERUNS = (130, 70, 63, 83, 86, 975)
AGENT = (14, 12, 10, 4, 10)
SCORES = {False: Score(status="pass"), True: Score(status="fail")}
USAGE = Usage(input_tokens=500, output_tokens=50)


@dataclass(frozen=True)
class Scenario:
    counts: tuple[int, ...] = RERUNS
    unreviewed: bool = False
    unscored: float = 0  # the chance that an attempt of either version leaves its recording
    broken: float = 0  # the share of cases that always fail the golden check
    diffuse: float = 0  # the extra chance that any run fails it
    hallucination: float = 0
    latency: float = 1
    cost: float = 1
    # Above 0, each version always words a case the same way, and a judge that errs this often
    # on a wording scores both the golden and the hallucination check.
    judge_error: float = 0
    targets: tuple[tuple[str, str, float], ...] = ()


# The targets hold beside a frozen or live baseline. A recorded one is shown for comparison.
HOLDS = (("block", "≤", 1), ("undecided", "≤", 4))
CAUGHT = (("block", "≥", 95),)
SCENARIOS = {
    "unchanged": Scenario(targets=HOLDS),
    "broken-10": Scenario(broken=0.1, targets=CAUGHT),
    "broken-20": Scenario(broken=0.2, targets=(("block", "≥", 99),)),
    "rewording": Scenario(judge_error=0.03, targets=HOLDS),
    "agent": Scenario(AGENT, unscored=0.25, targets=HOLDS),
    "agent-broken-20": Scenario(AGENT, unscored=0.25, broken=0.2),
    "unreviewed": Scenario(unreviewed=True),
    "unreviewed-broken": Scenario(unreviewed=True, broken=0.1),
    "diffuse-20": Scenario(diffuse=0.2),
    "hallucination+15": Scenario(hallucination=0.15),
    "latency+35": Scenario(latency=1.35),
    "cost+45": Scenario(cost=1.45),
}


def fitted_beta(counts):
    """Give the Beta distribution whose beta-binomial has the mean and variance of the counts."""
    runs, cases = len(counts) - 1, sum(counts)
    mean = sum(right * count for right, count in enumerate(counts)) / cases
    variance = sum((right - mean) ** 2 * count for right, count in enumerate(counts)) / cases
    rate = mean / runs
    correlation = (variance / (runs * rate * (1 - rate)) - 1) / (runs - 1)
    weight = 1 / correlation - 1
    return rate * weight, (1 - rate) * weight


class World:
    """One dataset, and the two versions of a workflow that run on it."""

    def __init__(self, size, scenario, rng):
        self.scenario, self.rng = scenario, rng
        self.cases = [Case(id=str(number), input=number) for number in range(size)]
        right, wrong = fitted_beta(scenario.counts)
        right += not scenario.unreviewed  # This conditions the rate on one run having passed.
        self.traits = {
            case.id: (rng.betavariate(wrong, right), self.invents(), rng.lognormvariate(0, 0.5))
            for case in self.cases
        }
        broken = math.floor(size * scenario.broken + rng.random())
        self.broken = {case.id for case in rng.sample(self.cases, broken)}
        self.verdicts = {}
        self.calls = 0

    def invents(self):
        """Draw a case's rate of hallucination, given that its recorded run passed."""
        while True:
            rate = 0.005 if self.rng.random() < 0.9 else self.rng.betavariate(1, 4)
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
            status="diverged" if happens(self.scenario.unscored) else "ok",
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


def frozen_attempts(cases, checks, attempt):
    """Make the attempts that `baseline freeze` would."""

    def made(start, depth):
        return [
            [attempt(request) for request in main_pass([case], depth, ["baseline"], start)]
            for case in cases
        ]

    depth = frozen_depth(SETTINGS, len(cases))
    first = made(0, depth)
    more = made(depth, flaky_depth(SETTINGS, first, checks))
    return [each for attempts in first + more for each in attempts]


def outcome(rules):
    return "undecided" if exit_code(rules) == 3 else worst(rules)


def trial(baseline, size, scenario, rng):
    world = World(size, scenario, rng)
    plan = make_plan(SETTINGS, EVALUATORS, world.cases, baseline)
    stored = []
    if baseline == "frozen":
        stored = frozen_attempts(world.cases, plan.checks, world.attempt)
    elif baseline == "recorded":
        stored = [
            world.attempt(AttemptRequest(case, "baseline", 0), recorded=True)
            for case in world.cases
        ]
    return decide(plan, world.sampler, stored).rules, world.calls, len(stored) * plan.paired


def simulate(name, baseline, size, trials):
    """Give the percentage of each outcome, and the mean calls of a replay and of a freeze."""
    rng = random.Random(f"{name} {baseline} {size}")
    outcomes, calls, frozen = Counter(), 0, 0
    for _ in range(trials):
        rules, made, kept = trial(baseline, size, SCENARIOS[name], rng)
        outcomes[outcome(rules)] += 1
        calls += made
        frozen += kept
    shares = {each: 100 * outcomes[each] / trials for each in OUTCOMES}
    return shares, calls / trials, frozen / trials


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
    parser.add_argument("--baseline", action="append", choices=BASELINES, help="may be repeated")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    names = arguments.scenario or [name for name, each in SCENARIOS.items() if each.targets]
    baselines = arguments.baseline or BASELINES
    cells = [(name, baseline, size) for name in names for baseline in baselines for size in SIZES]
    print(f"{arguments.trials} trials a cell")
    headings = "".join(f"{each + '%':>11}" for each in OUTCOMES)
    print(f"{'scenario':18}{'baseline':9}{'cases':>6}{headings}  calls frozen")
    failures = 0
    with ProcessPoolExecutor(arguments.processes) as pool:
        futures = [pool.submit(simulate, *cell, arguments.trials) for cell in cells]
        for (name, baseline, size), future in zip(cells, futures, strict=True):
            shares, calls, frozen = future.result()
            missed = [] if baseline == "recorded" else missed_targets(name, shares)
            failures += bool(missed)
            figures = "".join(f"{share:11.1f}" for share in shares.values())
            remark = f"  MISSED {', '.join(missed)}" if missed else ""
            print(
                f"{name:18}{baseline:9}{size:6}{figures}{calls:7.0f}{frozen:7.0f}{remark}",
                flush=True,
            )
    print(f"{failures} cells missed a target." if failures else "Every target was met.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
