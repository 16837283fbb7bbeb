"""Variants that the captures lack, written by hand from each library's conventions."""

import pytest

from goldtrace_schemas.trace import Document, Message, ToolRequest, Usage
from goldtrace_traces.dialects.messages import request_messages, response_messages
from goldtrace_traces.reading import read_trace
from tests.traces.spans import chain, says, span, user

REQUEST = ToolRequest(id="c", name="f", arguments={"x": 1})
EXCHANGE = [
    Message(role="system", content="S"),
    Message(role="user", content="Q"),
    Message(role="assistant", tool_calls=[REQUEST]),
    Message(role="tool", content="R", tool_call_id="c"),
]
REQUESTS = {
    "anthropic": {
        "system": [{"type": "text", "text": "S"}],
        "messages": [
            user([{"type": "text", "text": "Q"}]),
            says(
                [
                    {"type": "thinking", "thinking": "Hm"},
                    {"type": "tool_use", "id": "c", "name": "f", "input": {"x": 1}},
                ]
            ),
            user(
                [
                    {
                        "type": "tool_result",
                        "tool_use_id": "c",
                        "content": [{"type": "text", "text": "R"}],
                    }
                ]
            ),
        ],
    },
    "responses": {
        "instructions": "S",
        "input": [
            user([{"type": "input_text", "text": "Q"}]),
            {"type": "reasoning", "id": "r"},
            {
                "type": "function_call",
                "id": "fc",
                "call_id": "c",
                "name": "f",
                "arguments": '{"x": 1}',
            },
            {"type": "function_call_output", "call_id": "c", "output": "R"},
        ],
    },
    "langchain": {
        "messages": [
            {"type": "system", "content": "S"},
            ["human", "Q"],
            {
                "lc": 1,
                "type": "constructor",
                "id": ["langchain", "AIMessageChunk"],
                "kwargs": {
                    "content": "",
                    "tool_calls": [{"id": "c", "name": "f", "args": {"x": 1}}],
                },
            },
            {"type": "tool", "data": {"content": "R", "tool_call_id": "c"}},
        ]
    },
}


@pytest.mark.parametrize("request_", REQUESTS.values(), ids=REQUESTS)
def test_every_shape_of_request_gives_the_same_messages(request_):
    assert request_messages(request_) == EXCHANGE


def test_messages_as_pairs():
    assert request_messages({"messages": [["system", "S"], ["user", "Q"]]}) == EXCHANGE[:2]


@pytest.mark.parametrize(
    "response",
    [
        "A",
        {"choices": [{"text": "A"}]},
        {"role": "assistant", "type": "message", "content": [{"type": "text", "text": "A"}]},
        {"output": [{"type": "message", **says([{"type": "output_text", "text": "A"}])}]},
        {"candidates": [{"content": {"role": "model", "parts": [{"text": "A"}]}}]},
        {"generations": [[{"text": "A"}]]},
    ],
)
def test_every_shape_of_response_gives_the_same_message(response):
    assert response_messages(response) == [Message(role="assistant", content="A")]


@pytest.mark.parametrize("text", ['{"label": "hot", "text": "x"}', "[1, 2]"])
def test_an_answer_in_json_is_not_taken_for_a_response(text):
    assert response_messages(text) == [Message(role="assistant", content=text)]


def test_an_image_leaves_a_mark():
    content = [{"type": "text", "text": "What is it?"}, {"type": "image_url", "image_url": {}}]
    assert request_messages([user(content)])[0].content == "What is it?\n[image_url]"


def langfuse(args, kwargs):
    call = {"args": args, "kwargs": kwargs}
    return {"langfuse.observation.type": "span", "langfuse.observation.input": call}


def mlflow(inputs):
    function = {"mlflow.spanType": '"CHAIN"', "mlflow.spanFunctionName": '"f"'}
    return function | {"mlflow.spanInputs": inputs}


TRACEABLE = {"langsmith.span.kind": "chain", "langsmith.metadata.ls_method": "traceable"}
CALLBACK = {"inputs": {"q": 1}, "tags": [], "metadata": {}, "kwargs": {"name": "graph"}}


@pytest.mark.parametrize(
    ("attributes", "input_"),
    [
        (langfuse([], {"lead": "Q"}), "Q"),
        (langfuse([], {"a": 1, "b": 2}), {"a": 1, "b": 2}),
        (langfuse([1, 2], {}), [1, 2]),
        (mlflow({"lead": {"text": "Q"}}), {"text": "Q"}),
        (mlflow({"a": 1, "b": 2}), {"a": 1, "b": 2}),
        (TRACEABLE | {"gen_ai.prompt": {"lead": "Q"}}, "Q"),
        ({"traceloop.span.kind": "workflow", "traceloop.entity.input": CALLBACK}, {"q": 1}),
        (chain('{"a": 1}') | {"input.mime_type": "text/plain"}, '{"a": 1}'),
        ({"input.value": "007"}, "007"),
    ],
)
def test_the_input_is_what_the_function_takes(attributes, input_):
    assert read_trace([span(1, None, attributes)]).input == input_


def test_a_pydantic_ai_run_with_history():
    history = [user("a"), says("b"), user("c"), says("d")]
    attributes = {"pydantic_ai.all_messages": history, "pydantic_ai.new_message_index": 2}
    trace = read_trace([span(1, None, attributes | {"final_result": "d"}, scope="pydantic-ai")])
    assert (trace.input, trace.output) == (history[:3], "d")


@pytest.mark.parametrize(
    ("attributes", "scope", "setting"),
    [
        (chain("__REDACTED__"), "", "OPENINFERENCE_HIDE_INPUTS"),
        ({"traceloop.span.kind": "workflow"}, "", "TRACELOOP_TRACE_CONTENT"),
        ({"langfuse.observation.type": "span"}, "", "capture_input"),
        ({"langsmith.span.kind": "chain", "gen_ai.prompt": {}}, "", "LANGSMITH_HIDE_INPUTS"),
        ({"ai.operationId": "ai.generateText"}, "", "recordInputs"),
        ({"mlflow.spanType": '"CHAIN"'}, "", "set_inputs"),
        ({"litellm.call_id": "1", "gen_ai.operation.name": "chat"}, "", "turn_off_message_logging"),
        ({"agent_name": "a"}, "pydantic-ai", "include_content"),
        ({"http.route": "/"}, "", "@goldtrace.workflow"),
    ],
)
def test_a_trace_without_input_names_its_librarys_setting(attributes, scope, setting):
    trace = read_trace([span(1, None, attributes, scope=scope)])
    assert not trace.replayable
    assert setting in trace.not_replayable_reason


FOUND = [{"page_content": "text", "metadata": {"id": "d", "score": 0.5}}]


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "openinference.span.kind": "RETRIEVER",
            "retrieval.documents.0.document.id": "d",
            "retrieval.documents.0.document.content": "text",
            "retrieval.documents.0.document.score": 0.5,
        },
        {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": FOUND},
        {"langfuse.observation.type": "retriever", "langfuse.observation.output": FOUND},
        {"langsmith.span.kind": "retriever", "gen_ai.completion": {"documents": FOUND}},
        {"mlflow.spanType": '"RETRIEVER"', "mlflow.spanOutputs": FOUND},
    ],
)
def test_retrieved_documents(attributes):
    trace = read_trace([span(1, None, chain()), span(2, 1, attributes)])
    assert trace.retrievals[0].documents == [Document(id="d", content="text", score=0.5)]
    assert trace.replayable


def test_langsmith_usage_that_only_the_response_has():
    response = {"generations": [], "llm_output": {"token_usage": {"prompt_tokens": 7}}}
    call = span(1, None, {"langsmith.span.kind": "llm", "gen_ai.completion": response})
    assert read_trace([call]).usage.input_tokens == 7


def test_langfuses_own_usage_buckets():
    usage = {
        "input": 97,
        "input_cache_read": 64,
        "output": 30,
        "output_reasoning": 12,
        "total": 203,
    }
    attributes = {"langfuse.observation.type": "generation"}
    trace = read_trace([span(1, None, attributes | {"langfuse.observation.usage_details": usage})])
    assert trace.usage == Usage(
        input_tokens=161, output_tokens=42, cached_input_tokens=64, reasoning_tokens=12
    )


@pytest.mark.parametrize(
    "events",
    [
        {
            "gen_ai.content.prompt": {"gen_ai.prompt": '[{"role": "user", "content": "Q"}]'},
            "gen_ai.content.completion": {"gen_ai.completion": "A"},
        },
        {
            "gen_ai.user.message": {"content": '[{"text": "Q"}]'},
            "gen_ai.choice": {"message": '[{"text": "A"}]'},
        },
    ],
)
def test_content_in_span_events(events):
    call = span(1, None, {"gen_ai.system": "openai", "gen_ai.request.model": "m"})
    call.events = [
        {"name": name, "time_ns": 0, "attributes": body} for name, body in events.items()
    ]
    trace = read_trace([call])
    assert (trace.input, trace.output) == ("Q", "A")


def test_messages_past_the_tenth_stay_in_order_and_keys_stay_out_of_settings():
    attributes = {f"llm.input_messages.{n}.message.content": str(n) for n in (10, 2, 1)}
    parameters = {"model": "m", "top_p": 0, "api_key": "k", "extra_headers": {"a": "b"}}
    attributes |= {"openinference.span.kind": "LLM", "llm.invocation_parameters": parameters}
    (call,) = read_trace([span(1, None, attributes)]).llm_calls
    assert [message.content for message in call.messages] == ["1", "2", "10"]
    assert (call.model, call.settings) == ("m", {"top_p": 0})


@pytest.mark.parametrize("key", ["gen_ai.operation.name", "llm.request.type"])
@pytest.mark.parametrize("called", ["acompletion", "aresponses", "aembedding"])
def test_litellms_async_calls_are_model_calls(key, called):
    call = {"litellm.call_id": "1", key: called, "gen_ai.usage.input_tokens": 7}
    trace = read_trace([span(1), span(2, 1, call, at=(10, 90)), span(3, 1, call, at=(20, 90))])
    assert trace.usage.input_tokens == 14


@pytest.mark.parametrize(
    ("args", "kwargs"),
    [
        ([], {"messages": [user("Q")], "model": "m"}),
        ([], {"question": "Q"}),
        (["Q", 0.5], {}),
        ([[user("Q")]], {"model": "m"}),
    ],
)
def test_a_function_observed_as_a_generation_has_its_input(args, kwargs):
    observed = {
        "langfuse.observation.type": "generation",
        "langfuse.observation.input": {"args": args, "kwargs": kwargs},
    }
    assert read_trace([span(1, None, observed)]).input == "Q"


def test_langfuses_error_level_is_a_failure_without_a_status():
    failed = {
        "langfuse.observation.type": "tool",
        "langfuse.observation.level": "ERROR",
        "langfuse.observation.status_message": "timed out",
    }
    (call,) = read_trace([span(1, None, chain()), span(2, 1, failed)]).tool_calls
    assert call.error == "timed out"


@pytest.mark.parametrize("returned", ["A", says("A")])
def test_a_traceable_model_functions_reply_is_unwrapped(returned):
    traced = {"langsmith.span.kind": "llm", "gen_ai.completion": {"output": returned}}
    assert read_trace([span(1, None, traced)]).output == "A"
