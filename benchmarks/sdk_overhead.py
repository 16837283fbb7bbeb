"""CPU time per span: Goldtrace's decorators beside bare OpenTelemetry spans.

    python benchmarks/sdk_overhead.py

The bare spans carry the same attributes, serialised beforehand, so turning arguments into JSON
counts against Goldtrace alone. Both export OTLP to a process on loopback that discards it.
Exits 1 if Goldtrace costs more than 1.5 times as much.
"""

import json
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import Connection

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import goldtrace

TARGET = 1.5
ROUNDS = 15
TRACES = 500
TOOL_CALLS = 4
SPANS = TRACES * (TOOL_CALLS + 1)

MESSAGE = "I want a CRM quote for a 10-person team, does it integrate with Zalo? " * 10
COMPANY = {"name": "Acme", "employees": 10, "tags": ["retail", "vn"], "about": MESSAGE}
VERDICT = {"label": "Sales-qualified lead", "score": 90, "reason": MESSAGE, "nextAction": "call"}


class Discard(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def serve(announce: Connection) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Discard)
    announce.send(f"http://127.0.0.1:{server.server_port}")
    server.serve_forever()


@goldtrace.tool
def lookup(domain: str, context: str) -> dict[str, object]:
    return COMPANY


@goldtrace.workflow
def qualify(message: str) -> dict[str, object]:
    for _ in range(TOOL_CALLS):
        lookup("acme.vn", message)
    return VERDICT


def bare_workflow(provider: TracerProvider) -> Callable[[str], None]:
    tracer = provider.get_tracer("bare")
    workflow = {
        "goldtrace.kind": "workflow",
        "goldtrace.input": json.dumps(MESSAGE),
        "goldtrace.output": json.dumps(VERDICT),
    }
    tool = {
        "goldtrace.kind": "tool",
        "goldtrace.source_hash": "0123456789abcdef",
        "goldtrace.input": json.dumps({"domain": "acme.vn", "context": MESSAGE}),
        "goldtrace.output": json.dumps(COMPANY),
    }

    def run(message: str) -> None:
        with tracer.start_as_current_span("qualify", attributes=workflow):
            for _ in range(TOOL_CALLS):
                with tracer.start_as_current_span("lookup", attributes=tool):
                    pass

    return run


def microseconds(run: Callable[[str], object], flush: Callable[[], bool]) -> tuple[float, float]:
    """Per span: on the app's thread, and in the whole process."""
    thread, process = time.thread_time(), time.process_time()
    for _ in range(TRACES):
        run(MESSAGE)
    thread = time.thread_time() - thread
    if not flush():
        sys.exit("Some spans were not delivered, so the figures would mean nothing.")
    return thread / SPANS * 1e6, (time.process_time() - process) / SPANS * 1e6


def main() -> int:
    receive, announce = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(announce,), daemon=True).start()
    url = receive.recv()
    before_init = min(microseconds(qualify, goldtrace.flush)[0] for _ in range(ROUNDS))

    goldtrace.init(url)
    provider = TracerProvider()
    exporter = OTLPSpanExporter(f"{url}/v1/traces")
    provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=2 * SPANS))
    bare = bare_workflow(provider)
    rounds = [
        (microseconds(qualify, goldtrace.flush), microseconds(bare, provider.force_flush))
        for _ in range(ROUNDS)
    ]
    provider.shutdown()
    if goldtrace.stats().sent != ROUNDS * SPANS:
        sys.exit(f"Expected {ROUNDS * SPANS} spans to be sent, but got {goldtrace.stats()}.")

    print(f"{'CPU µs per span':<28}{'Goldtrace':>10}{'OpenTelemetry':>15}{'ratio':>8}")
    ratios = []
    for index, label in enumerate(("on the app's thread", "whole process, with export")):
        ours, theirs = (statistics.median(pair[side][index] for pair in rounds) for side in (0, 1))
        ratios.append(ours / theirs)
        print(f"{label:<28}{ours:>10.1f}{theirs:>15.1f}{ours / theirs:>8.2f}")
    print(f"{'before init()':<28}{before_init:>10.2f}")
    met = max(ratios) <= TARGET
    print(f"Target, at most {TARGET} times: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
