"""The collector under agents' traffic, beside MLflow and an earlier release. Linux only.

    python benchmarks/agents.py --release dca8ac9 [--data RESULTS.json] [--conversations 10000]

Each model call of an agent resends its history, so a conversation is about 0.3 MB. They are made
up, unless `--data` names a results file of tau-bench. The load is held in memory.
"""

import argparse
import itertools
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import otlp_load
from ingest import (
    LONGEST_SECONDS,
    ROOT,
    cpu_seconds,
    mlflow_server,
    release_environment,
    wait_until_quiet,
)
from rounds import by_turns, show_ratios
from scale import folder_bytes

from tests.support.agent_load import agent_spans, invented_conversation, recorded_conversations
from tests.support.kafka import Broker
from tests.support.server import Server, wait_until
from tests.support.spans import PROTOBUF, otlp_body

# An OpenTelemetry SDK exports this many spans at once.
BATCH_SPANS = 512
CONVERSATIONS_AT_ONCE = 100
LONE_SPANS_A_SECOND = 50
LONE_SECONDS = 10
LATE_SPANS = 20
WARM_UP_CONVERSATIONS = 8
RATE = "conversations a second"
LONE_CPU = "CPU for a span that arrives alone, ms"


class Load:
    """`whole` sends a conversation a request. `mixed` sends batches, as a busy app would."""

    def __init__(self, talks, conversations, shape):
        self.bodies, self.trace_ids, self.spans = [], [], 0
        for first in range(0, conversations, CONVERSATIONS_AT_ONCE):
            numbers = range(first, min(first + CONVERSATIONS_AT_ONCE, conversations))
            traces = [agent_spans(talks[number % len(talks)], number) for number in numbers]
            self.trace_ids += [trace[0].trace_id for trace in traces]
            self.spans += sum(map(len, traces))
            if shape == "mixed":
                spans = [span for step in itertools.zip_longest(*traces) for span in step if span]
                traces = [spans[at : at + BATCH_SPANS] for at in range(0, len(spans), BATCH_SPANS)]
            self.bodies += map(otlp_body, traces)
        self.bytes = sum(map(len, self.bodies))

    def send(self, url, headers=None):
        target = otlp_load.Target.parse(f"{url}/v1/traces")
        report = otlp_load.send(target, self.bodies, max_seconds=LONGEST_SECONDS, headers=headers)
        if report["spans_acked"] != report["spans_planned"]:
            raise SystemExit(f"{url} did not acknowledge every request: {report}")


def settle(server):
    def no_lag():
        return "goldtrace_lag_spans 0.0\n" in server.http.get("/metrics").text

    wait_until(no_lag, "the projector", LONGEST_SECONDS)


def post(server, spans):
    server.http.post("/v1/traces", content=otlp_body(spans), headers=PROTOBUF).raise_for_status()


@contextmanager
def goldtrace(system, options):
    with ExitStack() as stack:
        folder, arguments = Path(stack.enter_context(tempfile.TemporaryDirectory())), []
        if system == "kafka":
            arguments = ["--kafka", stack.enter_context(Broker(folder / "kafka")).address]
        env = release_environment(options.release) if system == "release" else {}
        yield stack.enter_context(Server(folder / "home", *arguments, env=env))


def ingest(server, load, warm_up):
    warm_up.send(server.url)
    settle(server)
    started, cpu = time.monotonic(), cpu_seconds(server.process.pid)
    load.send(server.url)
    settle(server)
    seconds, cpu = time.monotonic() - started, cpu_seconds(server.process.pid) - cpu
    # Counting the spans is a check, and no part of what is timed.
    status = server.http.get("/api/v1/status").json()
    if status["spans"] != warm_up.spans + load.spans:
        raise SystemExit(f"Expected {warm_up.spans + load.spans} spans, but the status is {status}")
    return {
        RATE: len(load.trace_ids) / seconds,
        "CPU a megabyte, ms": cpu * 1e9 / load.bytes,
        "peak memory after ingest, MB": server.peak_memory_mb(),
        "a conversation in the store, KB": stored_bytes(server) / len(load.trace_ids) / 1000,
    }


def stored_bytes(server):
    """Wait out the merges, since the parts that they replace stay on disk for some seconds."""
    wait_until_quiet(server.process.pid)
    time.sleep(5)
    return folder_bytes(server.home / "store")


def curate(server, load):
    """Approve and promote every conversation, as a person would from the command line."""

    def command(*words):
        env = os.environ | server.env | {"GOLDTRACE_HOME": str(server.home)}
        program = [sys.executable, "-P", "-m", "goldtrace_cli"]
        return subprocess.run([*program, *words], env=env, check=True, stdout=subprocess.PIPE)

    started = time.monotonic()
    for at in range(0, len(load.trace_ids), 1000):
        command("review", "approve", *load.trace_ids[at : at + 1000])
    command("dataset", "promote", "airline")
    seconds, peak = time.monotonic() - started, server.peak_memory_mb()
    lines = command("dataset", "export", "airline").stdout.splitlines()
    if len(lines) != len(load.trace_ids):
        raise SystemExit(f"Expected {len(load.trace_ids)} cases, but got {len(lines)}")
    return {
        "approving and promoting, s": seconds,
        "peak memory after promotion, MB": peak,
        "an exported case, KB": sum(map(len, lines)) / len(lines) / 1000,
    }


def lone_spans(server, talks, seconds=LONE_SECONDS):
    """Send ten conversations at a time, each span in a request of its own, at a steady rate."""
    spans = []
    while len(spans) < LONE_SPANS_A_SECOND * seconds:
        traces = [agent_spans(random.choice(talks), "alone") for _ in range(10)]
        spans += [span for step in itertools.zip_longest(*traces) for span in step if span]
    started, cpu = time.monotonic(), cpu_seconds(server.process.pid)
    for number, span in enumerate(spans):
        time.sleep(max(started + number / LONE_SPANS_A_SECOND - time.monotonic(), 0))
        post(server, [span])
    settle(server)
    used = cpu_seconds(server.process.pid) - cpu
    return {LONE_CPU: used * 1000 / len(spans)}


def late_spans(server):
    """Compare one late span on traces of 13 and of 130 model calls, which is 70 times the bytes."""
    costs = []
    for steps in (13, 130):
        spans = agent_spans(invented_conversation(0, steps), "late")
        post(server, spans)
        settle(server)
        cpu = cpu_seconds(server.process.pid)
        for _ in range(LATE_SPANS):
            post(server, [replace(spans[2], span_id=random.randbytes(8).hex())])
            time.sleep(0.6)
            settle(server)
        costs.append((cpu_seconds(server.process.pid) - cpu) * 1000 / LATE_SPANS)
    return {
        "one late span, ms": costs[0],
        "on a trace ten times as long, times": costs[1] / costs[0],
    }


def mlflow(load, warm_up):
    with tempfile.TemporaryDirectory() as folder:
        database, experiment = Path(folder, "mlflow.db"), {"x-mlflow-experiment-id": "0"}

        def has_all():
            with closing(sqlite3.connect(database, timeout=60)) as connection:
                (stored,) = connection.execute("SELECT count(*) FROM spans").fetchone()
            return stored == warm_up.spans + load.spans

        with mlflow_server(Path(folder), database) as url:
            warm_up.send(url, experiment)
            started = time.monotonic()
            load.send(url, experiment)
            wait_until(has_all, "MLflow's spans", LONGEST_SECONDS)
            seconds = time.monotonic() - started
        return {
            RATE: len(load.trace_ids) / seconds,
            "a conversation on disk, KB": database.stat().st_size / len(load.trace_ids) / 1000,
        }


def measure(system, options, talks, load):
    warm_up, found = Load(talks, WARM_UP_CONVERSATIONS, "whole"), {}
    if system == "mlflow":
        return mlflow(Load(talks, options.mlflow_conversations, options.shape), warm_up)
    if "ingest" in options.rows:
        with goldtrace(system, options) as server:
            found |= ingest(server, load, warm_up)
            found |= curate(server, load) if "curate" in options.rows else {}
    if "trickle" in options.rows:
        with goldtrace(system, options) as server:
            warm_up.send(server.url)
            # Small requests take another path, whose first use loads the table of prices.
            lone_spans(server, talks, seconds=1)
            time.sleep(3)
            found |= lone_spans(server, talks) | late_spans(server)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    systems, rows = ["kafka", "release", "embedded", "mlflow"], ["ingest", "curate", "trickle"]
    parser.add_argument("--data", help="a results file of tau-bench")
    parser.add_argument("--conversations", type=int, default=1000)
    parser.add_argument("--mlflow-conversations", type=int, default=300, help="as it is slow")
    parser.add_argument("--shape", choices=["whole", "mixed"], default="whole", help=Load.__doc__)
    parser.add_argument("--release", help=f"a commit of {ROOT.name} to compare with")
    parser.add_argument("--only", choices=systems, nargs="+", default=systems)
    parser.add_argument("--rows", choices=rows, nargs="+", default=rows)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    invented = (invented_conversation(seed) for seed in range(100))
    talks = recorded_conversations(options.data) if options.data else list(invented)
    load = Load(talks, options.conversations if "ingest" in options.rows else 1, options.shape)
    print(f"{len(load.trace_ids):,} conversations, {load.spans:,} spans, {load.bytes / 1e6:.0f} MB")
    chosen = [system for system in options.only if system != "release" or options.release]
    figures = by_turns(chosen, options.rounds, lambda each: measure(each, options, talks, load))
    for name in (RATE, LONE_CPU):
        show_ratios(figures, name, ["embedded", "kafka"], ["release", "mlflow"])


if __name__ == "__main__":
    main()
