"""How the embedded mode holds up from 100,000 to 1,000,000 spans. Linux only.

    python benchmarks/scale.py

Each size gets a fresh server and one unbroken burst. The load is held in memory: about 2.2 GB.
"""

import argparse
import itertools
import random
import statistics
import tempfile
import time
from pathlib import Path

import otlp_load
from ingest import Server, cores_used, goldtrace_rate, wait_until_quiet
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

# Making prose is slow, so it repeats after this many spans: too far apart to help compression.
DISTINCT_SPANS = 50_000
TIMED_READS = 60
IDLE_SECONDS = 15


def build_load(spans):
    """The requests, with new trace ids and later times on each repeat, and some trace ids."""
    originals = otlp_load.build_requests(min(spans, DISTINCT_SPANS))
    chance, bodies, trace_ids = random.Random(0), [], []
    for number in range(spans // otlp_load.SPANS_PER_REQUEST + 1):
        request = ExportTraceServiceRequest.FromString(originals[number % len(originals)])
        shift = number // len(originals) * 60 * 10**9
        exported = request.resource_spans[0].scope_spans[0].spans
        for _, trace in itertools.groupby(exported, key=lambda span: span.trace_id):
            trace_id = chance.randbytes(16)
            for span in list(trace):
                span.trace_id = trace_id
                span.start_time_unix_nano += shift
                span.end_time_unix_nano += shift
        trace_ids.append(trace_id.hex())
        bodies.append(request.SerializeToString())
    return bodies, trace_ids


def median_ms(server, paths):
    seconds = []
    for path in paths:
        started = time.monotonic()
        server.api.request("GET", f"/api/v1{path}")
        seconds.append(time.monotonic() - started)
    return 1000 * statistics.median(seconds)


def folder_bytes(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def measure(bodies, trace_ids):
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        pid = server.process.pid
        figures = {"spans a second": goldtrace_rate(server, bodies)}
        wait_until_quiet(pid)
        opened = [f"/traces/{one}" for one in random.Random(1).choices(trace_ids, k=TIMED_READS)]
        figures["open a trace, ms"] = median_ms(server, opened)
        figures["list the latest, ms"] = median_ms(server, ["/traces"] * TIMED_READS)
        figures["search a common word, ms"] = median_ms(server, ["/traces?search=invoice"])
        figures["search an absent word, ms"] = median_ms(server, ["/traces?search=zeppelin"])
        figures["idle, % of a core"] = 100 * cores_used(pid, IDLE_SECONDS)
        figures["peak memory, MB"] = server.peak_memory_mb()
        server.stop()
        spans = len(bodies) * otlp_load.SPANS_PER_REQUEST
        figures["bytes a span, store"] = folder_bytes(server.home / "store") / spans
        figures["bytes a span, whole home"] = folder_bytes(server.home) / spans
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--small", type=int, default=100_000, help="a multiple of 500")
    parser.add_argument("--large", type=int, default=1_000_000, help="a multiple of 500")
    options = parser.parse_args()
    bodies, trace_ids = build_load(options.large)
    few = options.small // otlp_load.SPANS_PER_REQUEST + 1
    small, large = measure(bodies[:few], trace_ids[:few]), measure(bodies, trace_ids)
    print(f"{'spans':<28}{options.small:>12,}{options.large:>12,}{'ratio':>8}")
    for name in small:
        ratio = f"{large[name] / small[name]:.2f}" if small[name] else ""
        print(f"{name:<28}{small[name]:>12,.1f}{large[name]:>12,.1f}{ratio:>8}")


if __name__ == "__main__":
    main()
