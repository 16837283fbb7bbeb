"""Requests that real libraries sent, each beside the right answers in its truth.json."""

import json
from dataclasses import dataclass
from pathlib import Path

from goldtrace_traces.otlp import decode_logs, decode_traces
from goldtrace_traces.reading import preview

FOLDER = Path(__file__).parents[1] / "captures"


@dataclass
class Capture:
    name: str
    truth: dict

    def requests(self):
        """Each request's path and body, in order of arrival."""
        return [
            (request["url_path"], (FOLDER / self.name / request["file"]).read_bytes())
            for request in self.truth["requests"]
        ]

    def spans(self):
        spans = []
        for path, body in self.requests():
            decode = decode_logs if path.endswith("/logs") else decode_traces
            decoded = decode(body, self.truth["content_type"])
            assert decoded.rejected == 0
            spans += decoded.spans
        return spans


CAPTURES = {
    path.parent.name: Capture(path.parent.name, json.loads(path.read_text(encoding="utf-8")))
    for path in sorted(FOLDER.glob("*/truth.json"))
}


def spelled(value):
    return json.dumps(value, ensure_ascii=False)


def assert_gives_truth(trace, truth):
    """`trace` is a Trace as JSON. A null in the truth means that the requests do not carry it."""
    assert trace["trace_id"] == truth["trace_id"]
    assert len(trace["spans"]) == truth["span_count"]
    assert trace["complete"]
    assert (trace["error"] is not None) == truth["error"]
    assert trace["replayable"] == (truth["input_contains"] is not None)
    for side in ("input", "output"):
        if truth[f"{side}_contains"] is None:
            assert trace[side] is None
        else:
            assert truth[f"{side}_contains"] in spelled(trace[side])
    assert len(trace["llm_calls"]) == truth["llm_calls"]
    assert {call["model"] for call in trace["llm_calls"]} == {truth["model"]}
    assert trace["llm_calls"][0]["response_model"] == truth["response_model"]
    for count in ("input_tokens", "output_tokens", "cached_input_tokens"):
        assert trace["usage"][count] == (truth[count] or 0)
    assert (trace["user"], trace["conversation"]) == (truth["user_id"], truth["session_id"])
    assert [call["name"] for call in trace["tool_calls"]] == [
        call["name"] for call in truth["tool_calls"]
    ]
    for call, expected in zip(trace["tool_calls"], truth["tool_calls"], strict=True):
        assert call["arguments"] == expected["arguments"]
        assert (expected["result_contains"] or "null") in spelled(call["result"])


def assert_agree(summary, trace):
    """Both as JSON: a row of the list, and the whole trace."""
    for field in ("trace_id", "workflow", "version", "error", "complete", "latency_ms"):
        assert summary[field] == trace[field]
    for field in ("cost_usd", "user", "conversation", "tags"):
        assert summary[field] == trace[field]
    assert {count: summary[count] for count in trace["usage"]} == trace["usage"]
    assert set(summary["models"]) == {call["model"] for call in trace["llm_calls"]} - {None}
    assert summary["span_count"] == len(trace["spans"])
    assert summary["input_preview"] == preview(trace["input"])
    assert bool(summary["output_preview"]) == (trace["output"] not in (None, ""))
