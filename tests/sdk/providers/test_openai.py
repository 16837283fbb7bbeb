import asyncio
import gc
import gzip
import json
import subprocess
import sys

import openai
import pytest
from pydantic import BaseModel, ValidationError

import goldtrace
from goldtrace_schemas.trace import Message, ToolRequest, Usage
from goldtrace_traces.reading import read_trace
from tests.support.model_server import ModelServer, RawReply, completion

KEY = "the-api-key"
ASK = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Hi"}]}
USAGE = Usage(input_tokens=9, output_tokens=4, cached_input_tokens=2)
LOOKUP = ToolRequest(id="c1", name="lookup", arguments={"domain": "acme.vn"})
ANSWER = [Message(role="assistant", content="Xin chào", tool_calls=[LOOKUP])]
CHAT_USAGE = {
    "prompt_tokens": 9,
    "completion_tokens": 4,
    "prompt_tokens_details": {"cached_tokens": 2},
}
FUNCTION = {"name": "lookup", "arguments": '{"domain": "acme.vn"}'}
CHAT_CALL = {"id": "c1", "type": "function", "function": FUNCTION}
RESPONSE_CALL = {"type": "function_call", "call_id": "c1", **FUNCTION}
SCHEMA = {"type": "object", "properties": {"headers": {"type": "string"}}}


def delta(**piece):
    return {
        "object": "chat.completion.chunk",
        "model": "gpt-4o-mini",
        "choices": [{"index": 0, "delta": piece}],
    }


def call_piece(arguments, **first):
    function = {"arguments": arguments, **({"name": "lookup"} if first else {})}
    return delta(tool_calls=[{"index": 0, "function": function, **first}])


CHAT_EVENTS = [
    delta(role="assistant", content="Xin "),
    delta(content="chào"),
    call_piece('{"domain": ', id="c1", type="function"),
    call_piece('"acme.vn"}'),
    {"choices": [], "usage": CHAT_USAGE},
]


def response(text="Xin chào", calls=(RESPONSE_CALL,)):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {
        "id": "r1",
        "model": "gpt-4o-mini",
        "status": "completed",
        "output": [{"type": "message", "role": "assistant", "content": content}, *calls],
        "usage": {
            "input_tokens": 9,
            "output_tokens": 4,
            "input_tokens_details": {"cached_tokens": 2},
        },
    }


def streamed(events, end="data: [DONE]\r\n\r\n"):
    text = "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events) + end
    headers = {"Content-Type": "text/event-stream", "Content-Encoding": "gzip"}
    return RawReply(200, gzip.compress(text.encode()), headers)


def usual_reply(request):
    if "messages" in request and request.get("stream"):
        return streamed(CHAT_EVENTS)
    if "messages" in request:
        return RawReply(200, completion("Xin chào", tool_calls=[CHAT_CALL]) | {"usage": CHAT_USAGE})
    if request.get("stream"):
        piece = {"type": "response.output_text.delta", "delta": "Xin "}
        return streamed([piece, {"type": "response.completed", "response": response()}], "")
    return RawReply(200, response())


@pytest.fixture(scope="module")
def shared_server():
    with ModelServer(usual_reply) as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.script = usual_reply
    shared_server.requests.clear()
    return shared_server


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=server.base_url, api_key=KEY, max_retries=0) as client:
        yield client


def only_call(spans):
    assert KEY not in repr(spans)
    (call,) = read_trace(spans).llm_calls
    return call


def endpoint_and_request(client, api):
    if api == "chat":
        return client.chat.completions, ASK
    return client.responses, {"model": "gpt-4o-mini", "input": "Hi"}


def assert_whole(spans):
    call = only_call(spans)
    assert (call.model, call.usage, call.error) == ("gpt-4o-mini", USAGE, None)
    assert (call.messages, call.output) == ([Message(role="user", content="Hi")], ANSWER)
    assert [span.parent_span_id for span in spans] == [spans[1].span_id, ""]


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("way", ["plain", "raw", "lazy", "async"])
def test_every_way_of_calling_is_one_whole_call(spans, server, client, api, stream, way):
    endpoint, request = endpoint_and_request(client, api)
    request = request | {"stream": stream}

    @goldtrace.workflow
    async def ask():
        if way == "async":
            async with openai.AsyncOpenAI(base_url=server.base_url, api_key=KEY) as other:
                reply = await endpoint_and_request(other, api)[0].create(**request)
                return len([event async for event in reply]) if stream else reply.model
        if way == "lazy":
            with endpoint.with_streaming_response.create(**request) as lazy:
                return len(list(lazy.parse())) if stream else lazy.parse().model
        raw = way == "raw"
        reply = (endpoint.with_raw_response if raw else endpoint).create(**request)
        reply = reply.parse() if raw else reply
        assert isinstance(reply, openai.Stream) == stream
        return len(list(reply)) if stream else reply.model

    assert asyncio.run(ask()) == ({"chat": 5, "responses": 2}[api] if stream else "gpt-4o-mini")
    assert_whole(spans)
    assert server.requests == [request]


def test_a_chat_request_keeps_its_history_settings_and_tools(spans, client):
    client.chat.completions.create(
        model="gpt-4o-mini",
        messages=[
            {"role": "system", "content": [{"type": "text", "text": "Be brief"}]},
            {"role": "assistant", "content": "Xin chào", "tool_calls": [CHAT_CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": "found"},
        ],
        tools=[{"type": "function", "function": {"name": "lookup", "parameters": SCHEMA}}],
        temperature=0,
        response_format={"type": "json_object"},
        extra_body={"top_k": 5, "api_key": KEY},
        extra_headers={"X-Key": KEY},
    )
    call = only_call(spans)
    assert call.messages == [
        Message(role="system", content="Be brief"),
        *ANSWER,
        Message(role="tool", content="found", tool_call_id="c1"),
    ]
    assert call.settings == {
        "temperature": 0,
        "response_format": {"type": "json_object"},
        "top_k": 5,
    }
    assert [(tool.name, tool.parameters) for tool in call.tools] == [("lookup", SCHEMA)]


def test_a_responses_request_keeps_its_history_and_no_credentials(spans, client):
    client.responses.create(
        model="gpt-4o-mini",
        instructions="Be brief",
        input=[RESPONSE_CALL, {"type": "function_call_output", "call_id": "c1", "output": "found"}],
        tools=[{"type": "mcp", "server_label": "crm", "authorization": KEY, "headers": {"a": KEY}}],
    )
    assert only_call(spans).messages == [
        Message(role="system", content="Be brief"),
        Message(role="assistant", tool_calls=[LOOKUP]),
        Message(role="tool", content="found", tool_call_id="c1"),
    ]


class Verdict(BaseModel):
    label: str


def test_parse_is_traced_and_a_reply_that_it_refuses_still_counts(spans, server, client):
    server.script = lambda _: RawReply(200, response('{"label": "Warm"}', calls=()))
    parsed = client.responses.parse(model="gpt-4o-mini", input="Hi", text_format=Verdict)
    assert parsed.output_parsed == Verdict(label="Warm")
    assert only_call(spans).settings["text"]["format"]["name"] == "Verdict"
    spans.clear()
    server.script = lambda _: "prose"
    with pytest.raises(ValidationError):
        client.chat.completions.parse(**ASK, response_format=Verdict)
    call = only_call(spans)
    assert (call.output[0].content, call.usage.output_tokens) == ("prose", 20)
    assert "Verdict" in call.error


@pytest.mark.parametrize("stream", [False, True])
def test_a_refusal_is_recorded_and_raised(spans, server, client, stream):
    server.script = lambda _: RawReply(429, {"error": {"message": "slow down"}})
    with pytest.raises(openai.RateLimitError):
        client.chat.completions.create(**ASK, stream=stream)
    assert "slow down" in only_call(spans).error


@pytest.mark.parametrize(
    "reply",
    [
        streamed([CHAT_EVENTS[0], {"error": {"message": "overloaded"}}]),
        RawReply(200, gzip.decompress(streamed(CHAT_EVENTS[:1], "").body), {"Content-Length": 999}),
    ],
    ids=["error event", "connection lost"],
)
def test_a_stream_that_fails_keeps_what_came(spans, server, client, reply):
    server.script = lambda _: reply
    with pytest.raises(Exception, match=r"overloaded|Connection error|peer closed"):
        list(client.chat.completions.create(**ASK, stream=True))
    call = only_call(spans)
    assert call.error
    assert (call.output[0].content, call.usage) == ("Xin ", None)


def test_a_stream_that_is_closed_early_or_never_read_still_ends(spans, server, client):
    server.script = lambda _: streamed(CHAT_EVENTS[:1], "")
    with client.chat.completions.create(**ASK, stream=True) as stream:
        next(stream)
        assert not spans
    assert only_call(spans).output[0].content == "Xin "
    client.chat.completions.create(**ASK, stream=True)
    gc.collect()
    assert [span.status for span in spans] == ["unset", "unset"]


def test_openai_is_traced_when_the_app_imports_it_and_not_imported_otherwise(server):
    app = f"""
import sys
from goldtrace._capture import capture_locally
capture_locally(lambda span: print(span.name))
assert "openai" not in sys.modules
import openai
client = openai.AzureOpenAI(azure_endpoint={server.base_url!r}, api_key="k", api_version="1")
client.chat.completions.create(**{ASK!r})
"""
    done = subprocess.run([sys.executable, "-c", app], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("chat gpt-4o-mini\n", "")
