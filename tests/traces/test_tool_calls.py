"""A foreign trace's tool calls are what a replay of that app would need."""

import pytest

from goldtrace_traces.reading import read_trace
from tests.traces.spans import asks, chain, chat, marked, span, tool_says, user

OSLO, HUE = {"city": "Oslo", "days": 2}, {"city": "Hue", "days": 2}
ASKED = asks(("a", "weather", OSLO), ("b", "weather", HUE))


def decorated(number, args, kwargs=None, **fields):
    attributes = {
        "langfuse.observation.type": "tool",
        "langfuse.observation.input": {"args": args, "kwargs": kwargs or {}},
        "langfuse.observation.output": f"result {number}",
    }
    return span(number, 1, attributes, name="weather", **fields)


def calls(*spans):
    trace = read_trace([span(1, None, chain()), *spans])
    return [(call.arguments, call.result) for call in trace.tool_calls]


def conversation(*results, asked=ASKED):
    return [
        span(2, 1, chat(messages=[user("?")], reply=asked)),
        span(8, 1, chat(messages=[user("?"), asked, *results])),
    ]


def test_parallel_calls_get_their_own_names_whatever_their_order():
    spans = [decorated(3, ["Hue", 2]), decorated(4, ["Oslo"], {"days": 2})]
    assert calls(*conversation(tool_says("a", "cold"), tool_says("b", "hot")), *spans) == [
        (HUE, "result 3"),
        (OSLO, "result 4"),
    ]


def test_a_last_call_is_named_from_the_request_alone():
    assert calls(span(2, 1, chat(reply=ASKED)), decorated(3, ["Oslo", 2])) == [(OSLO, "result 3")]


def test_names_come_from_the_definition_when_the_app_called_the_tool_itself():
    definitions = [{"name": "weather", "parameters": {"properties": {"city": {}, "days": {}}}}]
    model = span(2, 1, chat() | {"gen_ai.tool.definitions": definitions})
    assert calls(model, decorated(3, ["Hue", 2])) == [(HUE, "result 3")]


@pytest.mark.parametrize(("args", "arguments"), [(["Hue"], "Hue"), (["Hue", 2],) * 2, ([], {})])
def test_without_any_names_the_values_are_kept(args, arguments):
    assert calls(decorated(3, args)) == [(arguments, "result 3")]


@pytest.mark.parametrize(
    "results",
    [
        [tool_says("b", "hot"), tool_says("a", "cold")],
        [tool_says("call_1", "cold"), tool_says("call_2", "hot")],
    ],
    ids=["paired by id", "ids that do not pair"],
)
def test_calls_without_spans_are_read_from_the_messages(results):
    assert calls(*conversation(*results)) == [(OSLO, "cold"), (HUE, "hot")]


def test_a_retry_and_earlier_turns_add_no_calls():
    history = [user("?"), asks(("z", "weather", HUE)), tool_says("z", "old"), user("again")]
    asked = asks(("a", "weather", OSLO))
    answered = [*history, asked, tool_says("a", "cold")]
    assert calls(
        span(2, 1, chat(messages=history, reply=asked)),
        span(3, 1, chat(None, messages=answered), status="error"),
        span(4, 1, chat(messages=answered)),
    ) == [(OSLO, "cold")]


def test_the_same_call_in_three_turns_keeps_three_answers():
    asked, messages, spans = asks(("a", "weather", OSLO)), [user("?")], []
    for number, result in enumerate("ABCD", 2):
        spans.append(span(number, 1, chat(messages=messages, reply=asked)))
        messages = [*messages, asked, tool_says("a", result)]
    assert calls(*spans) == [(OSLO, "A"), (OSLO, "B"), (OSLO, "C")]


def test_results_sent_alone_to_a_provider_that_keeps_the_conversation():
    result = {"type": "function_call_output", "call_id": "b", "output": "hot"}
    assert calls(span(2, 1, chat(reply=ASKED)), span(3, 1, chat(messages=[result]))) == [
        (HUE, "hot")
    ]


def test_a_tool_traced_by_its_framework_and_by_goldtrace_is_one_call():
    outer = span(3, 1, {"gen_ai.tool.name": "weather"}, at=(30, 60))
    inner = span(4, 3, marked("tool", OSLO, "exact"), name="weather")
    assert calls(*conversation(tool_says("a", "cold")), outer, inner) == [(OSLO, "exact")]


def test_a_failed_tool_keeps_its_error_not_what_the_model_was_told():
    failed = span(3, 1, {"gen_ai.tool.name": "weather"}, status="error", status_message="down")
    trace = read_trace([span(1, None, chain()), *conversation(tool_says("a", "Sorry")), failed])
    (call,) = trace.tool_calls
    assert (call.arguments, call.result, call.error) == (OSLO, None, "down")
    assert (trace.error, trace.replayable) == (None, True)


def test_a_tool_without_content_is_named():
    silent = span(2, 1, {"traceloop.span.kind": "tool", "traceloop.entity.name": "weather"})
    reason = read_trace([span(1, None, chain()), silent]).not_replayable_reason
    assert "weather" in reason
    assert "TRACELOOP_TRACE_CONTENT" in reason


@pytest.mark.parametrize(
    "recorded",
    [
        lambda text: {"openinference.span.kind": "TOOL", "input.value": text},
        lambda text: {"langsmith.span.kind": "tool", "gen_ai.prompt": {"input": text}},
    ],
)
def test_parallel_calls_recorded_in_pythons_notation_keep_their_own_results(recorded):
    spans = [span(n, 1, recorded(str(a)), name="weather") for n, a in ((3, HUE), (4, OSLO))]
    told = conversation(tool_says("a", "cold"), tool_says("b", "hot"))
    assert calls(*told, *spans) == [(HUE, "hot"), (OSLO, "cold")]


def test_results_sent_alone_find_their_request_past_a_tools_own_model_call():
    embedding = chat() | {"gen_ai.operation.name": "embeddings"}
    results = chat(messages=[tool_says("b", "hot"), tool_says("a", "cold")])
    spans = [span(2, 1, chat(reply=ASKED)), span(3, 1, embedding), span(4, 1, results)]
    assert calls(*spans) == [(OSLO, "cold"), (HUE, "hot")]


@pytest.mark.parametrize(
    "part",
    [
        {"type": "tool_result", "tool_use_id": "a", "content": "Timed out", "is_error": True},
        {
            "type": "tool-result",
            "toolCallId": "a",
            "output": {"type": "error-text", "value": "Timed out"},
        },
    ],
    ids=["Anthropic", "Vercel"],
)
def test_a_result_marked_as_an_error_is_a_failed_call(part):
    spans = conversation({"role": "user", "content": [part]}, tool_says("b", "hot"))
    failed, done = read_trace([span(1, None, chain()), *spans]).tool_calls
    assert (failed.arguments, failed.result, failed.error) == (OSLO, None, "Timed out")
    assert (done.result, done.error) == ("hot", None)
