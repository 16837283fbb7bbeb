"""`goldtrace replay` beside pydantic-evals, each timed as a whole process.

    python benchmarks/replay_speed.py [--rounds N]

Both read the same JSON Lines file, run the same async function, compare each output with the
expected one and print a result. Goldtrace also runs the function in a worker process, traces it,
keeps a journal, applies the gate and stores the run; pydantic-evals stores nothing, and is spared
its table of cases. The peer is installed into .cache/ on first use.

Two further pairs of loads show how Goldtrace's own time grows with recorded tool calls. They need
no peer, and `--only-tools` runs them alone. `--only-sandbox` measures what the sandbox adds, by
comparing with `sandbox: off`, also with an index of 1 GB in the project.
"""

import argparse
import json
import os
import resource
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

PEER = "pydantic-evals"
PEER_ENVIRONMENT = Path(__file__).resolve().parents[1] / ".cache" / PEER

APP = """
import asyncio

async def instant(text: str) -> str:
    return text

async def slow(text: str) -> str:
    await asyncio.sleep(0.1)
    return text
"""

# Every call takes the slowest way to its answer: reworded, in reverse order, or from another case.
AGENT = """
import goldtrace

@goldtrace.tool
def search(query): raise ConnectionError

@goldtrace.tool(writes=True)
def note(item, text): raise ConnectionError

def long_case(items):
    found = [search(f"the warranty of item{item}") for item in reversed(range(items))]
    noted = [note(item, "This item has been checked.") for item in reversed(range(items))]
    return found == noted == list(reversed(range(items)))

def shared_read(item):
    return search(f"item{item} warranty") == item
"""

INDEXED = """
import sqlite3

def look_up(address, text):
    sqlite3.connect(address, uri=True).execute("select length(part) from parts limit 1").fetchall()
    return text

def reads_index(text):
    return look_up("file:index.db?mode=ro", text)

def opens_index_for_writing(text):
    return look_up("file:index.db", text)

def changes_index(text):
    db = sqlite3.connect("index.db", isolation_level=None, timeout=60)
    db.execute("insert into parts values('')")
    return text

def changes_a_small_file(text):
    open("last.txt", "w").write(text)
    return text
"""

SUITE = """
dataset: cases.jsonl
candidate: app:{function}
concurrency: {concurrency}
evaluators:
  golden: {{type: equals}}
"""

PEER_SCRIPT = """
import json
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected
import app

with open("cases.jsonl") as file:
    rows = [json.loads(line) for line in file]
cases = [Case(name=row["id"], inputs=row["input"], expected_output=row["expected"]) for row in rows]
dataset = Dataset(name="speed", cases=cases, evaluators=[EqualsExpected()])
report = dataset.evaluate_sync(app.{function}, max_concurrency={concurrency}, progress=False)
assert len(report.cases) == len(rows) and report.averages().assertions == 1
print(len(report.cases), "passed")
"""


@dataclass(frozen=True)
class Load:
    cases: int
    function: str
    concurrency: int


WARM_UP = Load(100, "instant", 8)
NO_OP = Load(2_000, "instant", 8)
SLEEPING = Load(1_000, "slow", 64)
TENFOLD = Load(20_000, "instant", 8)
SHORT_CASES = Load(200, "long_case", 8)  # of 50 calls
LONG_CASES = Load(20, "long_case", 8)  # of 500
FEW_SHARING = Load(1_000, "shared_read", 8)
MANY_SHARING = Load(10_000, "shared_read", 8)
CALLS_IN_ALL = 10_000
WITH_FILES = [
    Load(4, function, 8) for function in ("reads_index", "opens_index_for_writing", "changes_index")
] + [Load(20, "changes_a_small_file", 8)]


def peer_python():
    python = PEER_ENVIRONMENT / "bin" / "python"
    if not list(PEER_ENVIRONMENT.glob("lib/*/site-packages/pydantic_evals")):
        venv.create(PEER_ENVIRONMENT, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", PEER], check=True)
    return python


def prepare(folder, load):
    folder.mkdir()
    (folder / "app.py").write_text(APP)
    (folder / "goldtrace.yaml").write_text(SUITE.format(**vars(load)))
    (folder / "peer.py").write_text(PEER_SCRIPT.format(**vars(load)))
    rows = (
        {"id": f"c{n}", "input": f"text {n}", "expected": f"text {n}"} for n in range(load.cases)
    )
    (folder / "cases.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def prepare_agent(folder, load):
    folder.mkdir()
    (folder / "app.py").write_text(AGENT)
    (folder / "goldtrace.yaml").write_text(SUITE.format(**vars(load)) + "repeats: 1\n")
    with (folder / "cases.jsonl").open("w") as file:
        for number in range(load.cases):
            if load.function == "shared_read":
                given, calls = (number + 1) % load.cases, [recorded_search(number)]
            else:
                given = CALLS_IN_ALL // load.cases // 2
                calls = [*map(recorded_search, range(given)), *map(recorded_note, range(given))]
            row = {"id": f"c{number}", "input": given, "expected": True}
            print(json.dumps(row | {"recorded": {"tool_calls": calls}}), file=file)
    return folder


def recorded_search(item):
    return {"name": "search", "arguments": {"query": f"item{item} warranty"}, "result": item}


def recorded_note(item):
    arguments = {"item": item, "text": "I have checked this item."}
    return {"name": "note", "arguments": arguments, "result": item, "writes": True}


def growth_with_tools(ours, scratch, rounds):
    """Say whether each target was met."""
    took = {
        load: measure(ours, prepare_agent(Path(scratch, f"agent-{at}"), load), load, rounds)
        for at, load in enumerate([SHORT_CASES, LONG_CASES, FEW_SHARING, MANY_SHARING])
    }
    short, long, few, many = (each["goldtrace"] for each in took.values())
    return [
        compare("as many calls, 500 to a case in place of 50", long / short, 1.25),
        compare("ten times the cases that share reads", many / few, 11),
    ]


def cost_of_sandbox(scratch, rounds):
    """Say whether the sandbox adds at most 150 ms to a replay that writes nothing."""
    replay = [sys.executable, "-P", "-m", "goldtrace_cli", "replay"]
    commands = {"sandbox": replay, "sandbox: off": [*replay, "--suite", "off.yaml"]}
    index, added = Path(scratch, "index.db"), {}
    with closing(sqlite3.connect(index)) as db, db:
        db.execute("create table parts(part)")
        db.executemany("insert into parts values(zeroblob(?))", [[10**6]] * 1_000)
    for load in (NO_OP, *WITH_FILES):
        folder = prepare(Path(scratch, load.function), load)
        suite = SUITE.format(**vars(load)) + "repeats: 1\n"
        (folder / "goldtrace.yaml").write_text(suite)
        (folder / "off.yaml").write_text(suite + "sandbox: off\n")
        (folder / "app.py").write_text(APP + INDEXED)
        (folder / "index.db").hardlink_to(index)
        took = measure(commands, folder, load, rounds if load == NO_OP else min(rounds, 3))
        added[load] = took["sandbox"] - took["sandbox: off"]
    return compare("seconds that the sandbox adds", added[NO_OP], 0.15)


def timed(command, folder, load):
    """Seconds on the clock and of CPU."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("GOLDTRACE_", "OTEL_"))}
    # A checkout has no bytecode, whereas pip compiles the peer's: both get theirs in a warm-up.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    environment["PYTHONPYCACHEPREFIX"] = str(folder.parent / "bytecode")
    cpu_before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    elapsed = time.perf_counter() - started
    if done.returncode or f"{load.cases} passed" not in done.stdout.replace(",", ""):
        sys.exit(f"{command} did not pass every case:\n{done.stdout}{done.stderr}")
    return elapsed, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_before


def measure(commands, folder, load, rounds):
    """Each command's median time. They take turns, so that a busy moment slows them alike."""
    samples = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            samples[name].append(timed(command, folder, load))
    print(f"{load.cases:,} {load.function} cases at concurrency {load.concurrency}")
    medians = {}
    for name, times in samples.items():
        medians[name], cpu = map(statistics.median, zip(*times, strict=True))
        print(f"  {name:15}{medians[name]:6.2f} s   (CPU {cpu:.2f} s)", flush=True)
    return medians


def compare(label, ratio, target):
    met = ratio <= target
    print(f"  {label}: {ratio:.2f} (target ≤ {target}){'' if met else '  MISSED'}", flush=True)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only-tools", action="store_true")
    parser.add_argument("--only-sandbox", action="store_true")
    options = parser.parse_args()
    rounds = options.rounds
    ours = {"goldtrace": [sys.executable, "-P", "-m", "goldtrace_cli", "replay"]}
    with tempfile.TemporaryDirectory() as scratch:
        timed(ours["goldtrace"], prepare(Path(scratch, "warm-up"), WARM_UP), WARM_UP)
        if options.only_sandbox:
            return 0 if cost_of_sandbox(scratch, rounds) else 1
        met = growth_with_tools(ours, scratch, min(rounds, 3))
    if options.only_tools:
        return 0 if all(met) else 1
    python = peer_python()
    version = f"import importlib.metadata as m; print({PEER!r}, m.version({PEER!r}))"
    subprocess.run([python, "-c", version], check=True)
    both = ours | {PEER: [python, "peer.py"]}
    times = {}
    with tempfile.TemporaryDirectory() as scratch:
        warm_up = prepare(Path(scratch, "warm-up"), WARM_UP)
        for command in both.values():
            timed(command, warm_up, WARM_UP)
        for load in (NO_OP, SLEEPING):
            folder = prepare(Path(scratch, load.function), load)
            times[load] = measure(both, folder, load, rounds)
            ratio = times[load]["goldtrace"] / times[load][PEER]
            met.append(compare(f"goldtrace / {PEER}", ratio, 0.7 if load == NO_OP else 1))
        large = measure(ours, prepare(Path(scratch, "tenfold"), TENFOLD), TENFOLD, min(rounds, 3))
        met.append(
            compare("ten times the cases", large["goldtrace"] / times[NO_OP]["goldtrace"], 11)
        )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
