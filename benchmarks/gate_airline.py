"""How Goldtrace judges a real agent: GPT-4o's recorded trials of tau-bench's airline tasks.

    python benchmarks/gate_airline.py gpt-4o-airline.json [--runs N] [--seed N] [--others]

The file is in `historical_trajectories/` of github.com/sierra-research/tau-bench. Every right trial
is traced into a server of the benchmark's own. Each run approves one of them for every solved task,
promotes those, freezes a baseline and replays three agents, in the sandbox and with default
settings. Each attempt plays a trial of its task at random: see `airline_agent.py`.

A whole trial is one trace, since the simulated customer takes other turns in each. No model runs.
"""

import argparse
import json
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

from goldtrace.client import connect
from goldtrace_cli.demo.workspace import Workspace
from goldtrace_replay.gate.verdicts import exit_code
from goldtrace_replay.running.freeze import freeze
from goldtrace_replay.running.runner import replay
from goldtrace_replay.suite import load_suite

AGENTS = ("unchanged", "writes_dropped", "wrong_record")
EXITS = {0: "exit 0", 1: "blocked", 3: "undecided"}


def read_tasks(path):
    """Give the trials of each task that was ever solved."""
    tasks = defaultdict(list)
    for trial in json.loads(path.read_bytes()):
        messages, task = trial["traj"], f"task-{trial['task_id']}"
        asked = [call["function"] for each in messages for call in each.get("tool_calls") or []]
        results = [each["content"] for each in messages if each["role"] == "tool"]
        said = [each["content"] for each in messages if each["role"] == "assistant"]
        tasks[task].append(
            {
                "id": f"{task}-trial-{trial['trial']}",
                "right": trial["reward"] == 1,
                "answer": next(filter(None, reversed(said)), ""),
                "calls": [
                    (call["name"], json.loads(call["arguments"]), result)
                    for call, result in zip(asked, results, strict=False)
                ],
            }
        )
    return {task: trials for task, trials in tasks.items() if right_ids(trials)}


def right_ids(trials):
    return [trial["id"] for trial in trials if trial["right"]]


def trace_right_trials(workspace, client, tasks):
    """Give the id of each right trial's trace."""
    shutil.copy(Path(__file__).with_name("airline_agent.py"), workspace.folder)
    (workspace.folder / "trials.json").write_text(json.dumps(tasks))
    workspace.python("airline_agent.py")
    while client.operations.status().lag:
        time.sleep(0.1)
    return {trace.tags[0]: trace.trace_id for trace in client.traces.list()}


class Results:
    def __init__(self, tasks):
        self.right = {each for trials in tasks.values() for each in right_ids(trials)}
        self.exits = defaultdict(Counter)
        self.attempts = Counter()
        # What `actions` said each time, by the approved trial and the other one that was played.
        self.pairs = defaultdict(list)

    def add_pairs(self, run, approved):
        approved_for = {case.id: approved[case.input] for case in run.dataset_cases}
        for attempt in run.draws:
            if attempt.arm == "candidate":
                played = attempt.recording.tool_calls[0].arguments["thought"]
                score = attempt.scores.get("actions")
                if played != approved_for[attempt.case_id]:
                    self.pairs[approved_for[attempt.case_id], played].append(score and score.status)

    def share(self, *, right, said):
        """Count the pairs whose played trial was right or wrong, and that got one of `said`.

        Which reads can be shared varies with the dataset, so a pair may count in part.
        """
        return sum(
            fmean(status in said for status in statuses)
            for (_, played), statuses in self.pairs.items()
            if (played in self.right) == right
        )

    def report(self, runs):
        """Print the figures, and say whether every target was met."""
        print(f"{'agent':16}{''.join(f'{each:>11}' for each in EXITS.values())}   attempts")
        for agent in AGENTS:
            shares = "".join(f"{self.exits[agent][code] / runs:11.1%}" for code in EXITS)
            print(f"{agent:16}{shares}{self.attempts[agent] / runs:11.0f}")
        print(f"A freeze took {self.attempts['freeze'] / runs:.0f} attempts.")
        right = sum(played in self.right for _, played in self.pairs)
        scored = {each: self.share(right=each, said=("pass", "fail")) for each in (True, False)}
        agreed = self.share(right=True, said=("pass",)) + self.share(right=False, said=("fail",))
        agreement, unscored = agreed / sum(scored.values()), 1 - scored[True] / right
        print(
            f"Of {len(self.pairs)} pairs, {sum(scored.values()):.0f} were scored, and `actions` "
            f"agreed with the benchmark's verdict on {agreement:.1%} of those.\n"
            f"Of {right} pairs with a right replay, {unscored:.1%} went unscored."
        )
        same = self.exits["unchanged"]
        holds = same[0] >= 0.95 * runs and same[1] <= 0.01 * runs
        catches = all(self.exits[agent][1] >= 0.99 * runs for agent in AGENTS[1:])
        return holds and catches and agreement >= 0.9 and unscored <= 0.25


def one_run(folder, dataset, approved, results):
    suite = folder / "goldtrace.yaml"
    keys = {"dataset": dataset, "candidate": "airline_agent:unchanged", "baseline": "frozen.json"}
    suite.write_text(json.dumps(keys))
    (folder / "frozen.json").unlink(missing_ok=True)
    results.attempts["freeze"] += freeze(load_suite(suite)).attempts
    for agent in AGENTS:
        run = replay(load_suite(suite, {"candidate": f"airline_agent:{agent}"}))
        results.exits[agent][exit_code(run.rules)] += 1
        results.attempts[agent] += sum(attempt.arm == "candidate" for attempt in run.draws)
        if agent == "unchanged":
            results.add_pairs(run, approved)


def measure(workspace, tasks, runs, seed, others):
    results, rng = Results(tasks), random.Random(seed)
    with connect(workspace.url) as client:
        traces = trace_right_trials(workspace, client, tasks)
        for number in range(1, runs + 1):
            name, started = f"run-{number}", time.monotonic()
            approved = {task: rng.choice(right_ids(trials)) for task, trials in tasks.items()}
            chosen = [traces[trial] for trial in approved.values()]
            client.reviews.give(chosen, "approved", reviewer="benchmark")
            client.datasets.promote(name, trace_ids=chosen)
            if others:
                playable = {
                    task: [trial for trial in trials if trial["id"] != approved[task]]
                    for task, trials in tasks.items()
                }
                (workspace.folder / "trials.json").write_text(json.dumps(playable))
            one_run(workspace.folder, name, approved, results)
            print(f"Run {number} took {time.monotonic() - started:.1f} s.", file=sys.stderr)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="chooses the approved trials")
    parser.add_argument("--others", action="store_true", help="never play the approved trial")
    arguments = parser.parse_args()
    tasks = read_tasks(arguments.file)
    # The user's own settings could send these traces and runs to their server.
    for name in [name for name in os.environ if name.startswith("GOLDTRACE_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder), model_settings={})
        with workspace.server():
            os.environ.update(GOLDTRACE_URL=workspace.url, GOLDTRACE_HOME=f"{folder}/.goldtrace")
            results = measure(workspace, tasks, arguments.runs, arguments.seed, arguments.others)
    print(f"{len(tasks)} cases, {arguments.runs} runs")
    met = results.report(arguments.runs)
    print("Every target was met." if met else "A target was missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
