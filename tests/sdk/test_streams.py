"""A workflow returns a real client's stream, which reads from the providers' stand-in."""

import asyncio
import gc
import json
import os

import anthropic
import openai
import pytest
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient
from google import genai

import goldtrace
from goldtrace_replay.worker.results import completed
from goldtrace_schemas import attributes
from goldtrace_traces.reading import read_trace
from tests.support.providers import Call, Says, StandIn
from tests.support.providers.clients import bedrock_client

TEXT = "Order ORD-10021 has shipped."
ASKED = [{"role": "user", "content": "Where is it?"}]
GPT = {"model": "gpt-4o-mini", "messages": ASKED}
CLAUDE = {"model": "claude-haiku-4-5", "messages": ASKED, "max_tokens": 99}
GEMINI = {"model": "gemini-3-flash-preview", "contents": "Where is it?"}


@pytest.fixture(scope="module")
def shared_provider():
    def script(asked):
        return Says(calls=[Call("refund", {"amount": 5})]) if asked.tools else TEXT

    with StandIn(script) as provider:
        yield provider


@pytest.fixture(autouse=True)
def provider(shared_provider, monkeypatch):
    for name, value in shared_provider.environment().items():
        monkeypatch.setenv(name, value)


def gemini():
    client = genai.Client(api_key=os.environ["GEMINI_API_KEY"], vertexai=False)
    yield from client.models.generate_content_stream(**GEMINI)


def bedrock():
    return bedrock_client(os.environ["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"]).converse_stream(
        modelId="us.anthropic.claude-haiku-4-5-20251001-v1:0",
        messages=[{"role": "user", "content": [{"text": "Where is it?"}]}],
    )


def chat(**more):
    return openai.OpenAI().chat.completions.create(**GPT, stream=True, **more)


STREAMS = {
    "chat": chat,
    "chat helper": lambda: openai.OpenAI().chat.completions.stream(**GPT),
    "responses": lambda: openai.OpenAI().responses.create(model="gpt-4o", input="?", stream=True),
    "responses helper": lambda: openai.OpenAI().responses.stream(model="gpt-4o", input="?"),
    "anthropic": lambda: anthropic.Anthropic().messages.create(**CLAUDE, stream=True),
    "anthropic helper": lambda: anthropic.Anthropic().messages.stream(**CLAUDE),
    "gemini": gemini,
    "bedrock": bedrock,
    "text": lambda: (piece for piece in ("Order ORD", "-10021 has", " shipped.")),
    "bytes": lambda: (piece for piece in (TEXT[:9].encode(), TEXT[9:].encode())),
    "response": lambda: StreamingResponse(iter([TEXT[:9], TEXT[9:]])),
    "relayed events": lambda: sent(*(chunk.model_dump_json() for chunk in chat()), "[DONE]"),
    "text events": lambda: sent("Order ORD", "-10021 has", " shipped."),
    "own events": lambda: sent(*map(json.dumps, [{"token": TEXT[:9]}, TEXT[9:], {"done": True}])),
}


def sent(*events):
    return StreamingResponse(f"event: message\r\ndata: {each}\r\n\r\n".encode() for each in events)


def workflow_span(spans):
    [span] = [each for each in spans if each.attributes.get(attributes.KIND) == "workflow"]
    return span


@pytest.mark.parametrize("kind", STREAMS)
def test_a_stream_is_the_same_text_in_the_trace_and_in_replay(kind, spans):
    assert completed(goldtrace.workflow(STREAMS[kind])()) == (TEXT, True)
    trace = read_trace(spans)
    assert (trace.output, trace.streamed, trace.replayable) == (TEXT, True, True)
    assert attributes.CAPTURE_PROBLEM not in workflow_span(spans).attributes


def test_the_app_keeps_every_way_of_reading_its_stream(spans):
    with goldtrace.workflow(STREAMS["anthropic helper"])() as stream:
        assert "".join(stream.text_stream) == stream.get_final_text() == TEXT
    assert read_trace(spans).output == TEXT
    spans.clear()
    stream = goldtrace.workflow(goldtrace.workflow(chat), name="outer")()
    assert isinstance(stream, openai.Stream)
    assert stream.response.status_code == 200
    chunks = [next(stream), *stream]
    assert "".join(c.delta.content or "" for chunk in chunks for c in chunk.choices) == TEXT
    outputs = [each.attributes.get(attributes.OUTPUT) for each in spans]
    assert outputs.count(json.dumps(TEXT)) == 2


def test_async_streams_are_text_too(spans):
    @goldtrace.workflow
    async def opened():
        return await openai.AsyncOpenAI().chat.completions.create(**GPT, stream=True)

    @goldtrace.workflow
    def managed():
        return anthropic.AsyncAnthropic().messages.stream(**CLAUDE)

    async def read():
        async for _ in await opened():
            pass
        async with managed() as stream:
            assert await stream.get_final_text() == TEXT

    asyncio.run(read())
    outputs = [each.attributes.get(attributes.OUTPUT) for each in spans]
    assert outputs.count(json.dumps(TEXT)) == 2


@pytest.mark.parametrize("closes", [True, False], ids=["closed", "dropped"])
def test_a_stream_that_is_left_unread_still_ends_its_trace(spans, closes):
    stream = goldtrace.workflow(chat)()
    next(stream)
    if closes:
        stream.close()
    else:
        del stream
        gc.collect()
    assert "stopped before" in workflow_span(spans).attributes[attributes.CAPTURE_PROBLEM]


def test_a_stream_of_tool_calls_is_not_an_empty_answer():
    tool = {"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}
    assert completed(chat(tools=[tool]))[0].replace(" ", "") == 'refund{"amount":5}'


@pytest.mark.parametrize(
    ("function", "output"),
    [
        (lambda: ["spam", " urgent"], ["spam", " urgent"]),
        (lambda: (each for each in ("Found", {"id": 1})), ["Found", {"id": 1}]),
        (
            lambda: (each for each in [{"type": "text", "text": "a"}]),
            [{"type": "text", "text": "a"}],
        ),
    ],
)
def test_what_is_no_streamed_text_stays_a_list(spans, function, output):
    assert completed(goldtrace.workflow(function)()) == (output, False)
    assert read_trace(spans).output == output


@pytest.mark.parametrize(
    ("stored", "output"), [(["It", " shipped", "."], "It shipped."), (["a", "b"], ["a", "b"])]
)
def test_chunks_that_the_first_release_stored_are_read_as_text(spans, stored, output):
    goldtrace.workflow(lambda: stored)()
    del spans[0].attributes[attributes.STREAMED]
    assert read_trace(spans).output == output


def test_a_served_response_is_unchanged_and_its_trace_holds_the_calls_made_on_the_way(spans):
    app = FastAPI()
    look_up = goldtrace.tool(name="look_up")(lambda: "shipped")

    @app.get("/")
    @goldtrace.workflow
    async def answer():
        async def events():
            yield "data: It has \n\n"
            yield f"data: {look_up()}\n\n"
            yield 'data: {"sources": [1]}\n\n'

        return StreamingResponse(events(), media_type="text/event-stream")

    with TestClient(app) as client:
        assert client.get("/").text.startswith("data: It has \n\ndata: shipped\n\n")
    trace = read_trace(spans)
    assert trace.output == 'It has shipped\n{"sources": [1]}\n'
    assert [call.name for call in trace.tool_calls] == ["look_up"]


def test_text_that_only_looks_like_an_event_is_kept():
    assert completed(iter(["id: 5\n", "data: none\n\n"])) == ("id: 5\ndata: none\n\n", True)


def test_a_response_that_is_never_sent_still_ends_its_trace(spans):
    goldtrace.workflow(STREAMS["response"])()
    gc.collect()
    assert "stopped before" in workflow_span(spans).attributes[attributes.CAPTURE_PROBLEM]
