"""Spans a second, from the first byte until every span is queryable, beside MLflow.

    python benchmarks/ingest.py

Every server runs with its default settings on the cores that also send the load, after one
request to warm it up. MLflow is installed under .cache/ on first use; Kafka needs Java and Maven.
"""

import argparse
import io
import os
import signal
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import time
import venv
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx2
import otlp_load
from rounds import by_turns, show_ratios

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from tests.support.kafka import Broker  # noqa: E402
from tests.support.requirements import free_port  # noqa: E402
from tests.support.server import Server, wait_until  # noqa: E402

MLFLOW_VERSION = "3.18.2"
RATE = "spans a second"
LONGEST_SECONDS = 1800


def timed_ingest(url, bodies, wait_for_spans, headers=None):
    """Spans a second over all bodies but the first, which is sent before the clock starts."""
    target = otlp_load.Target.parse(f"{url}/v1/traces")

    def load(batch, total):
        report = otlp_load.send(target, batch, max_seconds=LONGEST_SECONDS, headers=headers)
        if report["spans_acked"] != report["spans_planned"]:
            raise SystemExit(f"{url} did not acknowledge every span: {report}")
        wait_for_spans(total * otlp_load.SPANS_PER_REQUEST)
        return report["spans_acked"]

    load(bodies[:1], 1)
    started = time.monotonic()
    return load(bodies[1:], len(bodies)) / (time.monotonic() - started)


def goldtrace_rate(server, bodies):
    def wait_for_spans(expected):
        # The lag is cheap to ask for, where counting would take CPU from what is being timed.
        def no_lag():
            return "goldtrace_lag_spans 0.0\n" in server.http.get("/metrics").text

        wait_until(no_lag, "the projector", LONGEST_SECONDS)
        status = server.http.get("/api/v1/status").json()
        if (status["spans"], status["lag"]) != (expected, 0):
            raise SystemExit(f"Expected {expected} spans and no lag, but the status is {status}")

    return timed_ingest(server.url, bodies, wait_for_spans)


def release_environment(commit):
    """Return the variables that make a server run that commit's code, on today's dependencies."""
    folder = ROOT / ".cache" / f"release-{commit}"
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    packages = {path.parent for path in folder.glob("*/goldtrace*/") if path.is_dir()}
    return {"PYTHONPATH": os.pathsep.join(map(str, packages))}


def embedded(folder, bodies, commit=None):
    with Server(folder / "home", env=commit and release_environment(commit)) as server:
        return goldtrace_rate(server, bodies)


def kafka(folder, bodies):
    with (
        Broker(folder / "kafka") as broker,
        Server(folder / "home", "--kafka", broker.address) as server,
    ):
        return goldtrace_rate(server, bodies)


def mlflow(folder, bodies):
    database = folder / "mlflow.db"

    def stored_spans():
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            return connection.execute("SELECT count(*) FROM spans").fetchone()[0]

    def wait_for_spans(expected):
        wait_until(lambda: stored_spans() == expected, "MLflow's spans", LONGEST_SECONDS)

    with mlflow_server(folder, database) as url:
        return timed_ingest(url, bodies, wait_for_spans, {"x-mlflow-experiment-id": "0"})


@contextmanager
def mlflow_server(folder, database):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    options = f"server --host 127.0.0.1 --port {port} --backend-store-uri".split()
    # Otherwise it reports its use, and fetches a price list, over the internet.
    offline = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
    output = folder / "mlflow.log"
    with output.open("w") as log:
        process = subprocess.Popen(
            [installed_mlflow(), *options, f"sqlite:///{database}"],
            cwd=folder,
            env=os.environ | offline | {"DO_NOT_TRACK": "true"},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    def answers():
        if process.poll() is not None:
            raise SystemExit(f"MLflow did not start:\n{output.read_text()}")
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{url}/health", trust_env=False).is_success

    try:
        wait_until(answers, "MLflow", 600)
        # Its workers and job runners go on starting after it answers, which is not to be timed.
        wait_until_quiet(process.pid)
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def installed_mlflow():
    environment = ROOT / ".cache" / f"mlflow-{MLFLOW_VERSION}"
    command = environment / "bin" / "mlflow"
    if not command.exists():
        venv.create(environment, with_pip=True, clear=True)
        pip = [environment / "bin" / "pip", "install", "--quiet", f"mlflow=={MLFLOW_VERSION}"]
        subprocess.run(pip, check=True)
    return command


def process_fields(pid):
    """The fields of Linux's /proc/PID/stat that follow the command's name."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(leader):
    """Of a process, its children, and those in the session that it leads."""
    ticks = 0
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            fields = process_fields(folder.name)
            if str(leader) in (folder.name, fields[1], fields[3]):
                ticks += int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK")


def cores_used(leader, seconds):
    before = cpu_seconds(leader)
    time.sleep(seconds)
    return (cpu_seconds(leader) - before) / seconds


def wait_until_quiet(leader):
    wait_until(lambda: cores_used(leader, 3) < 0.15, "the server to go quiet", 600)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    systems = {"embedded": embedded, "kafka": kafka, "mlflow": mlflow}
    parser.add_argument("--release", help="a commit to compare with, in embedded mode")
    parser.add_argument("--spans", type=int, default=100_000, help="a multiple of 500")
    parser.add_argument("--mlflow-spans", type=int, default=20_000, help="fewer, as it is slow")
    parser.add_argument("--only", choices=systems, nargs="+", default=list(systems))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    bodies = otlp_load.build_requests(options.spans + otlp_load.SPANS_PER_REQUEST)
    systems["release"] = partial(embedded, commit=options.release)

    def measure(name):
        spans = min(options.mlflow_spans, options.spans) if name == "mlflow" else options.spans
        with tempfile.TemporaryDirectory() as folder:
            sent = bodies[: spans // otlp_load.SPANS_PER_REQUEST + 1]
            return {RATE: systems[name](Path(folder), sent)}

    chosen = [*(["release"] if options.release else []), *options.only]
    figures = by_turns(chosen, options.rounds, measure)
    show_ratios(figures, RATE, ["embedded", "kafka"], ["release", "mlflow"])


if __name__ == "__main__":
    main()
