"""A steady OTLP load that knows exactly what was acknowledged."""

import http.client
import queue
import threading
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.otlp_load import SPANS_PER_TRACE, TraceFactory
from tests.support.server import wait_until

_PROTOBUF = {"Content-Type": "application/x-protobuf"}
_SENDERS = 4
_TRACES_AT_ONCE = 6
# Brisk while a test counts replies; slow while it waits for a process, to bound the backlog.
_BRISK_PAUSE, _SLOW_PAUSE = 0.02, 0.6


def batch(factory, traces=_TRACES_AT_ONCE):
    """Two requests that each hold a part of every trace, and what each trace must come to."""
    requests = [ExportTraceServiceRequest(), ExportTraceServiceRequest()]
    first, second = (request.resource_spans.add().scope_spans.add().spans for request in requests)
    expected = {}
    for _ in range(traces):
        spans = factory.trace()
        first.extend(spans[:2])
        second.extend(spans[2:])
        totals = Counter()
        for span in spans:
            totals.update({pair.key: pair.value.int_value for pair in span.attributes})
        tokens = totals["llm.token_count.prompt"], totals["llm.token_count.completion"]
        expected[spans[0].trace_id.hex()] = (SPANS_PER_TRACE, *tokens)
    return [request.SerializeToString() for request in requests], expected


def post(client, bodies):
    for body in bodies:
        client.post("/v1/traces", content=body, headers=_PROTOBUF).raise_for_status()


def stored(api):
    """Each trace's spans, input tokens and output tokens. Fails if one is listed twice."""
    found, cursor = {}, None
    while True:
        page = api.get("/traces", limit=1000, cursor=cursor)
        for trace in page["traces"]:
            assert trace["trace_id"] not in found
            usage = trace["usage"]
            counts = trace["span_count"], usage["input_tokens"], usage["output_tokens"]
            found[trace["trace_id"]] = counts
        if not (cursor := page["next_cursor"]):
            return found


def assert_all_there_once(server, expected):
    status = server.settle()
    assert stored(server.api) == expected
    assert status == {"spans": SPANS_PER_TRACE * len(expected), "traces": len(expected), "lag": 0}


class Load:
    """Like an exporter, it repeats a request until it is acknowledged, and then never again."""

    def __init__(self, port, expected, copies=1):
        self.expected = expected
        self.replies = Counter()
        self._port = port
        self._copies = copies
        self._pause = _SLOW_PAUSE
        self._strikes = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._finishing, self._abandoned = threading.Event(), threading.Event()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(_SENDERS)
        self._senders = [self._pool.submit(self._send, seed) for seed in range(_SENDERS)]
        return self

    def __exit__(self, error_type, *_):
        self._finishing.set()
        try:
            if error_type is None:
                for sender in self._senders:
                    sender.result(timeout=120)
                assert set(self.replies) <= {200, 429, 503, "no reply"}
        finally:
            self._abandoned.set()
            self._pool.shutdown()

    def wait_for(self, reply, count):
        """Returns after that many more replies of that kind."""
        target = self.replies[reply] + count
        self._pause = _BRISK_PAUSE
        wait_until(lambda: self.replies[reply] >= target, f"{count} times {reply}")
        self._pause = _SLOW_PAUSE

    def strike(self, fault):
        """Has a sender call `fault` between sending a request and reading its reply."""
        self.wait_for(200, 20)
        struck = Future()
        self._pause = _BRISK_PAUSE
        self._strikes.put((fault, struck))
        struck.result(timeout=90)
        self._pause = _SLOW_PAUSE

    def _send(self, seed):
        factory = TraceFactory(seed, id_seed=None)
        while not self._finishing.is_set():
            bodies, expected = batch(factory)
            for body in bodies * self._copies:
                while not self._abandoned.wait(self._pause) and self._post(body) != 200:
                    pass
            self.expected.update(expected)

    def _post(self, body):
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=60)) as link:
                link.request("POST", "/v1/traces", body, _PROTOBUF)
                self._strike_if_asked()
                response = link.getresponse()
                reply = response.status
                if reply != 200 and not response.getheader("Retry-After"):
                    reply = f"{reply} without Retry-After"
        except (OSError, http.client.HTTPException):
            reply = "no reply"
        with self._lock:
            self.replies[reply] += 1
        return reply

    def _strike_if_asked(self):
        try:
            fault, struck = self._strikes.get_nowait()
        except queue.Empty:
            return
        struck.set_result(fault())
