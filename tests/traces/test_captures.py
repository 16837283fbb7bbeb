import random
from dataclasses import asdict, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goldtrace_schemas.trace import Trace
from goldtrace_traces.importers import otlp_lines, read_otlp_lines
from goldtrace_traces.reading import read_trace, summarize
from tests.traces.captures import CAPTURES, assert_agree, assert_gives_truth, spelled

every_capture = pytest.mark.parametrize("capture", CAPTURES.values(), ids=CAPTURES)
# The captures of one app, which qualifies a lead, as many libraries traced it.
answered = [
    name
    for name, capture in CAPTURES.items()
    if capture.truth["output_contains"] and "50 giấy phép" in capture.truth["input_contains"]
]


def test_all_captures_are_found():
    assert len(CAPTURES) >= 38


@every_capture
def test_a_capture_gives_its_truth(capture):
    trace = read_trace(capture.spans()).model_dump(mode="json")
    assert_gives_truth(trace, capture.truth)
    assert_agree(asdict(summarize(capture.spans())), trace)


@every_capture
def test_order_and_repeats_do_not_matter(capture):
    shuffled = capture.spans() + capture.spans()
    random.Random(0).shuffle(shuffled)
    assert read_trace(shuffled) == read_trace(capture.spans())


@every_capture
def test_otlp_json_gives_the_same_spans_back(capture):
    spans = capture.spans()
    again = read_otlp_lines(otlp_lines(spans))
    assert {span.span_id for span in again} == {span.span_id for span in spans}
    assert read_trace(again) == read_trace(spans)


@pytest.mark.parametrize("name", answered)
def test_every_library_tells_the_same_story(name):
    trace = read_trace(CAPTURES[name].spans())
    lead = trace.input["messages"][0]["content"] if "langgraph" in name else trace.input
    assert lead.startswith("Xin chào")
    assert (trace.output["score"], trace.output["label"]) == (87, "hot")
    assert trace.tool_calls[0].result["employees"] == 240
    first, second = trace.llm_calls
    assert [message.role for message in second.messages] == ["system", "user", "assistant", "tool"]
    assert second.messages[1].content == lead
    assert first.output[0].tool_calls[0].arguments == {"domain": "saomai.example.com"}
    assert "预算已批准" in second.output[0].content
    assert name == "pydantic-ai" or first.settings.keys() & {"temperature", "max_tokens"}
    assert "Infinity" not in spelled(first.settings)
    if name != "otel-openai-v2-events":  # which records no definitions
        assert list(first.tools[0].parameters["properties"]) == ["domain"]
    assert trace.workflow == ("CHAIN" if name == "mlflow-genai-semconv" else "qualify_lead")


def test_cost_is_what_another_library_computed():
    spans = CAPTURES["pydantic-ai"].spans()
    theirs = sum(span.attributes.get("operation.cost", 0) for span in spans)
    assert read_trace(spans).cost_usd == pytest.approx(theirs)


def test_a_trace_without_content_names_the_setting():
    trace = read_trace(CAPTURES["otel-genai-openai-no-content"].spans())
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in trace.not_replayable_reason


WORDS = [
    *("role", "content", "parts", "type", "text", "messages", "tool_calls", "function", "name"),
    *("arguments", "args", "kwargs", "id", "output", "choices", "message", "data", "lc", "tool"),
    *("assistant", "tool_call", "tool_result", "usage", "input", "input_tokens", "model", "ai"),
]
odd_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from([*WORDS, "", "{", '{"a": NaN}', '"\\ud83d"', "['\\ud83d', {1}]", "9" * 5000]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=8,
)


@settings(max_examples=100)
@given(st.sampled_from(sorted(CAPTURES)), st.lists(odd_values, min_size=1), st.integers())
def test_odd_attributes_never_make_reading_raise(name, values, seed):
    chance = random.Random(seed)

    def spoil(value):
        odd = chance.choice(values)
        cut = value[: len(value) // 2] if isinstance(value, str) else value
        return chance.choice([value] * 6 + [odd, spelled(odd), cut])

    spans = [
        replace(span, attributes={key: spoil(value) for key, value in span.attributes.items()})
        for span in CAPTURES[name].spans()
    ]
    trace = read_trace(spans)
    Trace.model_validate_json(trace.model_dump_json())
    assert_agree(asdict(summarize(spans)), trace.model_dump(mode="json"))
