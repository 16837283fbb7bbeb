"""How the gate judges a real agent: GPT-4o's recorded trials of tau-bench's airline tasks.

    python benchmarks/gate_airline.py gpt-4o-airline.json [--runs N] [--others]

The file is in `historical_trajectories/` of github.com/sierra-research/tau-bench. In each run, one
right trial of every solved task is the approved recording, and each attempt plays a trial of that
task at random. The product's `actions` evaluator scores it, and the product's gate decides, with
default settings and a baseline frozen anew.

No worker runs. In its place, an attempt is unscored if it makes a read that no approved recording
holds, and a write that its own recording lacks is taken to have gone through.
"""

import argparse
import json
import random
import sys
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from gate_simulation import OUTCOMES, SETTINGS, frozen_attempts, outcome

from goldtrace_evaluators.checks.actions import ActionsSettings
from goldtrace_evaluators.scorer import Scorer
from goldtrace_replay.gate.plan import make_plan
from goldtrace_replay.gate.procedure import decide
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.trace import Recording, ToolCall, Trace

WRITERS = ("book_reservation", "cancel_reservation", "update_reservation_", "send_certificate")
NEED_NO_RECORDING = ("think", "calculate", "transfer_to_human_agents")
BLANK = Recording(latency_ms=0, cost_usd=0)  # The trials hold neither figure.


def unchanged(calls):
    return calls


def writes_dropped(calls):
    return [call for call in calls if not call.writes]


def wrong_record(calls):
    def aimed(call):
        key = "reservation_id" if "reservation_id" in call.arguments else "user_id"
        return call.model_copy(update={"arguments": call.arguments | {key: "ZZ9ZZ9"}})

    return [aimed(call) if call.writes else call for call in calls]


AGENTS = (unchanged, writes_dropped, wrong_record)


def read_tasks(path):
    """Give the trials of each solved task, as whether it was right and the calls that it made."""
    tasks = defaultdict(list)
    for trial in json.loads(path.read_bytes()):
        asked = [
            call["function"] for each in trial["traj"] for call in each.get("tool_calls") or []
        ]
        results = [each["content"] for each in trial["traj"] if each["role"] == "tool"]
        calls = [
            ToolCall(
                name=call["name"],
                arguments=json.loads(call["arguments"]),
                result=result,
                writes=call["name"].startswith(WRITERS),
            )
            for call, result in zip(asked, results, strict=False)
        ]
        tasks[str(trial["task_id"])].append((trial["reward"] == 1, calls))
    return {name: trials for name, trials in tasks.items() if any(right for right, _ in trials)}


def key_of(call):
    return call.name, json.dumps(call.arguments, sort_keys=True)


def one_run(tasks, rng, others):
    """Give each agent's outcome and number of attempts, against one dataset and one baseline."""
    approved = {
        name: rng.choice([number for number, (right, _) in enumerate(trials) if right])
        for name, trials in tasks.items()
    }
    cases = {
        name: Case(id=name, input=name, recorded=Recording(output="", tool_calls=tasks[name][n][1]))
        for name, n in approved.items()
    }
    known = {key_of(call) for case in cases.values() for call in case.recorded.tool_calls}
    scorer = Scorer({"actions": ActionsSettings(type="actions")}, Path(), cases=[*cases.values()])

    @cache
    def scores(agent, name, number):
        own = {key_of(call): call for call in cases[name].recorded.tool_calls}
        calls = []
        for call in agent(tasks[name][number][1]):
            if call.writes:
                stub = call.model_copy(update={"answered_from": "stub", "result": None})
                calls.append(own.get(key_of(call), stub))
            elif call.name in NEED_NO_RECORDING or key_of(call) in known:
                calls.append(call)
            else:
                return {}
        return scorer.score(cases[name], Trace(output="", tool_calls=calls))

    def attempt(request, agent=unchanged):
        name = request.case.id
        numbers = [n for n in range(len(tasks[name])) if not (others and n == approved[name])]
        given = scores(agent, name, rng.choice(numbers))
        return Attempt(
            status="ok" if given else "diverged",
            recording=BLANK,
            case_id=name,
            arm=request.arm,
            index=request.number,
            rerun=request.rerun,
            scores=given,
        )

    plan = make_plan(SETTINGS, scorer.info, list(cases.values()), "frozen")
    frozen = frozen_attempts(plan.cases, plan.checks, attempt)
    for agent in AGENTS:
        decision = decide(plan, lambda asked, a=agent: [attempt(r, a) for r in asked], frozen)
        yield agent, outcome(decision.rules), len(decision.attempts) - len(frozen), len(frozen)


def report(tasks, runs, others):
    """Print each agent's outcomes, and say whether every target was met."""
    rng = random.Random(0)
    outcomes, calls, frozen = defaultdict(Counter), Counter(), Counter()
    for _ in range(runs):
        for agent, result, made, kept in one_run(tasks, rng, others):
            outcomes[agent][result] += 1
            calls[agent] += made / runs
            frozen[agent] += kept / runs
    print(f"{len(tasks)} cases, {runs} runs")
    print(f"{'agent':16}{''.join(f'{each:>10}%' for each in OUTCOMES)}  calls frozen")
    for agent in AGENTS:
        figures = "".join(f"{100 * outcomes[agent][each] / runs:11.1f}" for each in OUTCOMES)
        print(f"{agent.__name__:16}{figures}{calls[agent]:7.0f}{frozen[agent]:7.0f}")
    same = outcomes[unchanged]
    holds = same["block"] <= 0.01 * runs and same["pass"] + same["warn"] >= 0.95 * runs
    return holds and all(outcomes[agent]["block"] >= 0.99 * runs for agent in AGENTS[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--others", action="store_true", help="never play the approved trial")
    arguments = parser.parse_args()
    met = report(read_tasks(arguments.file), arguments.runs, arguments.others)
    print("Every target was met." if met else "A target was missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
