"""From the SDK through a real collector, then decoding what its log and its store hold."""

import subprocess
import sys

import pytest

from goldtrace_collector.log.base import Stream
from goldtrace_collector.log.span_events import decode_spans
from goldtrace_schemas.span import Span
from goldtrace_traces.redaction import RedactionRules, Redactor
from goldtrace_traces.repeats import find_repeats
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


@pytest.mark.parametrize(
    "secret",
    ["Bearer  abc123def456", "password = 'hunter22'", "4111 1111 1111 1111", "a@b.example"],
)
def test_a_secret_is_found_wherever_a_resent_history_was_cut(secret):
    """Only what is new in a span is scanned, so the secret is moved across the end of the old."""
    redactor, prose = Redactor(RedactionRules(emails=True), b"k" * 32), "it is a fine day " * 200
    for shift in range(0, 700, 7):
        whole = f"{prose} {secret} {prose}"
        texts = [whole[: len(prose) + shift], whole, whole + " and more", whole + " and more"]
        spans = [Span("1" * 32, f"{n:016x}", attributes={"x": t}) for n, t in enumerate(texts)]
        assert len(find_repeats(spans)) == len(spans)
        redactor.redact_spans(spans)
        assert [span.attributes["x"] for span in spans] == list(map(redactor.redact_text, texts))
        assert secret not in spans[-1].attributes["x"]
