"""The traces that the examples name, as the sample app would have sent them a moment ago."""

import json
import time

from goldtrace_schemas import attributes as names
from goldtrace_schemas.span import Span
from tests.docs.sample.app import answer
from tests.support.spans import PROTOBUF, otlp_body

LEADS = {
    "49b577da": "Can I get a refund?",
    "5e75e09f": "What does the team plan cost?",
    "32131f24": "I cannot reset my password",
    "209576ac": "The export button does nothing",
    "8d6a1cbf": "test test test",
}


def send_traces(server, project):
    spans = [span for start, lead in LEADS.items() for span in _spans(start.ljust(32, "0"), lead)]
    headers = PROTOBUF | {"Goldtrace-Project": project}
    server.http.post("/v1/traces", content=otlp_body(spans), headers=headers).raise_for_status()


def _spans(trace_id, lead):
    def span(span_id, parent, name, kind, given, result):
        attributes = {
            names.KIND: kind,
            names.INPUT: json.dumps(given),
            names.OUTPUT: json.dumps(result),
            names.VERSION: "v1",
            names.USER: "alice@example.com",
        } | ({names.CONVERSATION: "chat-81"} if "password" in lead else {})
        now = time.time_ns()
        times = {"start_ns": now - 10**9, "end_ns": now}
        return Span(trace_id, span_id, parent, name, attributes=attributes, **times)

    return [
        span("a" * 16, "", "lead", "workflow", lead, answer(lead)),
        span(
            "b" * 16, "a" * 16, "lookup_company", "tool", {"domain": "acme.example"}, {"size": 10}
        ),
    ]
