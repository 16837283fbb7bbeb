import gzip
import io
import json

import pytest

from goldtrace_schemas.errors import GoldtraceError
from goldtrace_traces.importers import (
    LogOptions,
    batches,
    convert,
    otlp_lines,
    read_otlp_lines,
    records,
)
from goldtrace_traces.reading import read_trace
from tests.traces.captures import CAPTURES, assert_gives_truth

LOG = [
    {"input": "Đà Nẵng 007", "output": {"n": 2**70}, "timestamp": "2026-03-01T14:00:00Z"},
    {"input": {"a": 1}, "output": "42", "timestamp": "2026-03-01T14:00:01Z"},
]
ROOT, MODEL, TOOL = (f"0195a1b2-0000-7000-8000-00000000000{n}" for n in "123")


def lines(objects, end="\n"):
    return "".join(json.dumps(each, ensure_ascii=False) + end for each in objects)


def imported(content, name="runs.jsonl", **options):
    spool = io.BytesIO()
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    contents = convert([(file, name)], LogOptions(**options), spool)
    traces = {}
    for batch in batches(spool):
        for span in read_otlp_lines(batch):
            traces.setdefault(span.trace_id, []).append(span)
    assert contents.trace_ids == set(traces)
    return [read_trace(spans) for spans in traces.values()]


def test_a_plain_log_line_is_a_replayable_trace_of_unknown_cost_and_duration():
    first, second = imported(lines(LOG), workflow="lead")
    assert (first.input, first.output) == ("Đà Nẵng 007", {"n": 2**70})
    assert (second.input, second.output) == ({"a": 1}, "42")
    assert (first.workflow, first.replayable, first.started_at.hour) == ("lead", True, 14)
    assert (first.cost_usd, first.latency_ms) == (None, None)


@pytest.mark.parametrize(
    "saved",
    [
        lines(LOG, "\r\n").encode("utf-8-sig"),
        "\n \n" + lines(LOG, "\n\n").rstrip(),
        json.dumps(LOG),
        "\n" + json.dumps(LOG, indent=2),
        "\n".join(json.dumps(each, indent=2, sort_keys=True) for each in LOG),
    ],
    ids=["Notepad", "empty lines", "array", "indented array", "jq"],
)
def test_a_file_saved_another_way_gives_the_same_traces(saved):
    assert imported(saved) == imported(lines(LOG))


def test_a_rotated_log():
    assert imported(gzip.compress(lines(LOG).encode()), "old.jsonl.gz") == imported(lines(LOG))


@pytest.mark.parametrize(
    "moment",
    ["2026-03-01 14:00:00", "2026-03-01T21:00:00+07:00", *(1772373600 * 1000**n for n in range(4))],
)
def test_times_in_any_usual_spelling(moment):
    (trace,) = imported(lines([{"input": 1, "output": 2, "@timestamp": moment}]))
    assert trace.started_at.isoformat() == "2026-03-01T14:00:00+00:00"


def test_a_lines_other_fields():
    line = {
        "Prompt": "q",
        "Response": "a",
        "latencyMs": 250,
        "User ID": 7,
        "session_id": "s",
        "tags": ["vip"],
        "model": "gpt-4o-mini",
        "usage": {"prompt_tokens": 1000, "completion_tokens": 0},
        "region": "eu",
    }
    done, failed = imported(lines([line, {"input": "q", "error": "Timed out"}]))
    assert (done.input, done.output, done.latency_ms) == ("q", "a", 250)
    assert (done.user, done.conversation, done.tags) == ("7", "s", ["vip"])
    assert done.cost_usd == pytest.approx(0.00015)
    assert json.loads(done.spans[0].attributes["metadata"])["region"] == "eu"
    assert (failed.error, failed.output) == ("Timed out", None)


def test_keys_can_be_named():
    text = lines([{"req": {"text": "q"}, "reply": "a"}])
    (trace,) = imported(text, input_key="req.text", output_key="reply")
    assert (trace.input, trace.output) == ("q", "a")


def test_equal_lines_are_separate_runs_and_keep_their_ids_as_the_log_grows():
    before, after = ([t.trace_id for t in imported(lines(LOG[:1] * count))] for count in (2, 3))
    assert after[:2] == before
    assert len(set(after)) == 3


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"input": "cut', "not valid JSON"),
        (b'{"resourceSpans": [], "goldtraceFormat": 2}', "format 2.*Upgrade Goldtrace"),
        ('{"input": 1, "output": 2}'.encode("utf-16"), "not UTF-8"),
        (b"42", "JSON object"),
        (b'{"text": "q", "output": 1}', '"text".*--input-key'),
        (b'{"input": "q"}', "--output-key"),
        (b'{"input": 1, "output": 2, "time": "01/02/2026"}', "not a time"),
        ('{"input": "café", "output": 2}'.encode("cp1252"), "UTF-8"),
        (b"[" * 100_000, "nested"),
        (b'{"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "x"}]}]}]}', "trace id"),
        (b'{"id": "a", "run_type": "llm", "parent_run_id": "b", "start_time": 1}', "trace_id"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named(bad, cause):
    with pytest.raises(GoldtraceError, match=f"runs.jsonl, line 3[:, ].*{cause}"):
        imported(lines(LOG).encode() + bad + b"\n" + lines(LOG).encode())


def test_only_a_single_json_text_has_a_size_limit(monkeypatch):
    monkeypatch.setattr(records, "MAX_JSON_BYTES", 200)
    assert len(imported(lines(LOG * 50))) == 100
    with pytest.raises(GoldtraceError, match="JSON Lines"):
        imported(json.dumps(LOG * 50, indent=2))


def test_the_collectors_file_with_all_three_signals():
    capture = CAPTURES["otel-openai-v2-events"]
    others = [
        {"resourceMetrics": []},
        {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"traceId": "", "spanId": ""}]}]}]},
    ]
    (trace,) = imported(otlp_lines(capture.spans()) + lines(others).encode())
    assert_gives_truth(trace.model_dump(mode="json"), capture.truth)


def run(run_id, run_type, **fields):
    return {
        "id": run_id,
        "trace_id": ROOT,
        "parent_run_id": None if run_id == ROOT else ROOT,
        "name": run_type,
        "run_type": run_type,
        "start_time": f"2026-03-01T14:00:0{run_id[-1]}.000000",
        "end_time": f"2026-03-01T14:00:0{9 if run_id == ROOT else run_id[-1]}.500000",
        "error": None,
        "session_id": "the project, not a conversation",
    } | fields


# Written by hand from LangSmith's documented run format.
TOKENS = {"prompt_tokens": 120, "completion_tokens": 18}
METADATA = {"ls_method": "traceable", "user_id": "u1"}
RUNS = [
    run(ROOT, "chain", inputs={"lead": "Q"}, outputs={"output": "A"}, tags=["vip"], **TOKENS)
    | {"extra": {"metadata": METADATA}},
    run(MODEL, "llm", inputs={"messages": [{"role": "user", "content": "Q"}]}, **TOKENS)
    | {
        "outputs": {"choices": [{"message": {"role": "assistant", "content": "A"}}]},
        "extra": {"invocation_params": {"model": "gpt-4o-mini", "temperature": 0}},
    },
    run(TOOL, "tool", inputs={"domain": "x.test"}, outputs={"output": {"size": 3}}),
]


def as_the_cli_writes(record):
    moved = {"run_id": record["id"], "token_usage": {key: record.get(key) for key in TOKENS}}
    return {key: value for key, value in record.items() if key not in ("id", *TOKENS)} | moved


@pytest.mark.parametrize(
    "text",
    [
        lines(RUNS),
        lines(map(as_the_cli_writes, reversed(RUNS))),
        json.dumps({"runs": RUNS, "cursors": {}}),
        json.dumps(RUNS[0] | {"child_runs": RUNS[1:]}, indent=2),
    ],
    ids=["SDK", "CLI", "API", "nested"],
)
def test_langsmith_runs(text):
    (trace,) = imported(text)
    assert trace.trace_id == ROOT.replace("-", "")
    assert (trace.input, trace.output, trace.complete, trace.replayable) == ("Q", "A", True, True)
    assert (trace.user, trace.conversation, trace.tags) == ("u1", None, ["vip"])
    assert (trace.usage.input_tokens, trace.latency_ms) == (120, 8500)
    assert trace.cost_usd == pytest.approx(2.88e-5)
    (call,), (tool,) = trace.llm_calls, trace.tool_calls
    assert (call.output[0].content, call.settings) == ("A", {"temperature": 0})
    assert (tool.arguments, tool.result) == ({"domain": "x.test"}, {"size": 3})


def test_langsmith_runs_exported_without_their_inputs_say_so():
    (trace,) = imported(lines([run(ROOT, "chain", error="Boom", end_time=None)]))
    assert trace.error == "Boom"
    assert "export runs with their inputs" in trace.not_replayable_reason


def test_a_server_refuses_the_lines_of_a_newer_command():
    with pytest.raises(GoldtraceError, match=r"has format 2.*Upgrade"):
        read_otlp_lines(b'{"resourceSpans": [], "goldtraceFormat": 2}')
