"""From the SDK through a real collector, then decoding what its log and its store hold."""

import subprocess
import sys

from goldtrace_collector.log.base import Stream
from goldtrace_collector.log.span_events import decode_spans
from goldtrace_schemas.span import Span
from tests.support.server import Server, local

APP = """
import goldtrace

goldtrace.init(URL)
# Apart from the raise, whose line a traceback shows.
KEY = "sk-proj-" + "Zq7Lm2Xv9Tb4Kd8Rw3Hn6Yp1"

@goldtrace.tool
def lookup(email):
    raise PermissionError("refused " + KEY)

@goldtrace.workflow
def qualify(message):
    goldtrace.annotate(user="planted@acme.vn")
    goldtrace.feedback(goldtrace.current_trace_id(), 0, "my card is 4111 1111 1111 1111")
    print(goldtrace.current_trace_id())
    try:
        lookup(message.split()[-1])
    except PermissionError:
        return "Warm lead"

qualify("Write to\\nplanted@acme.vn")
assert goldtrace.flush(60)
"""


def test_planted_values_reach_no_event_and_no_table_and_the_trace_still_replays(home, monkeypatch):
    monkeypatch.setenv("GOLDTRACE_REDACT_EMAILS", "true")
    with Server(home, env={"GOLDTRACE_REDACT_EMAILS": "true"}) as server:
        app = APP.replace("URL", repr(server.url))
        trace_id = subprocess.check_output([sys.executable, "-c", app], text=True).strip()
        server.settle(spans=2)
    with local(home) as collector:
        services = collector.services
        # The server has trimmed its log by now, so one more span is read there before projection.
        late = Span(trace_id, "f" * 16, name="planted@acme.vn", start_ns=1, end_ns=2)
        services.intake.accept("default", [late])
        events = [decode_spans(entry.record.value) for entry in services.log.read(Stream.SPANS)]
        tables = [services.store.query(f"SELECT * FROM {name}") for name in ("spans", "traces")]
        trace = services.traces.get("default", trace_id)
    for held in (events, *tables):
        assert "@acme.vn" in repr(held)
        for planted in ("planted", "Zq7Lm2", "4111 1111"):
            assert planted not in repr(held)
    assert trace.replayable
    assert trace.tool_calls[0].arguments == {"email": trace.input.split()[-1]}
    assert trace.user == trace.input.split()[-1]
    assert trace.user in repr(events)  # the key outlived the restart
    assert trace.feedback[0].comment.startswith("my card is 9999 ")
