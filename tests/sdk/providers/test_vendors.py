"""What only some vendors have, and how the hooks behave around the clients."""

import asyncio
import json
import logging
import subprocess
import sys

import anthropic
import httpx2
import openai
import pytest
import requests
from genai_prices import Usage as ListedUsage
from genai_prices import calc_price
from google import genai

import goldtrace
from goldtrace._providers import patching, streams
from goldtrace_traces.reading import read_trace
from goldtrace_traces.redaction import RedactionRules, Redactor
from tests.support.model_server import completion
from tests.support.providers import RawReply, Says, Tokens, clients
from tests.support.providers.bedrock import frame
from tests.support.providers.server import KEY

HI = [{"role": "user", "content": "Hi"}]
ASK = {"model": "gpt-4o-mini", "messages": HI}


def only_call(spans):
    assert KEY not in repr(spans)
    (call,) = read_trace(spans).llm_calls
    return call


def test_openais_embeddings_are_priced_without_their_text(spans, provider):
    openai.OpenAI().embeddings.create(model="text-embedding-3-small", input=["A private note"])
    client = openai.AsyncOpenAI()
    asyncio.run(client.embeddings.create(model="text-embedding-3-small", input="A private note"))
    for span in spans:
        call = only_call([span])
        assert (call.api, call.cost_usd) == ("embeddings", pytest.approx(100 * 0.02 / 1e6))
    assert (len(spans), "private" in repr(spans)) == (2, False)


def test_an_embedding_that_reports_no_usage_has_no_known_cost(spans, provider):
    with genai.Client(api_key=KEY, vertexai=False) as client:
        client.models.embed_content(model="gemini-embedding-001", contents="Hi")
    call = only_call(spans)
    assert (call.api, call.model, call.cost_usd) == ("embeddings", "gemini-embedding-001", None)


def test_bedrocks_embeddings_are_priced_from_its_headers(spans, provider):
    reply = clients.bedrock_client(provider.url).invoke_model(
        modelId="amazon.titan-embed-text-v2:0", body=json.dumps({"inputText": "Hi"})
    )
    assert json.load(reply["body"])["embedding"] == [0.5, 0.25]
    call = only_call(spans)
    assert (call.api, call.cost_usd) == ("embeddings", pytest.approx(100 * 0.02 / 1e6))


@pytest.mark.parametrize("way", ["boto3", "boto3 streamed", "anthropic", "anthropic streamed"])
def test_claude_on_bedrock_is_read_as_messages(spans, provider, way):
    model, streamed = clients.Bedrock.model, way.endswith("streamed")
    if way.startswith("boto3"):
        client = clients.bedrock_client(provider.url)
        body = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "messages": HI}
        invoke = client.invoke_model_with_response_stream if streamed else client.invoke_model
        assert list(invoke(modelId=model, body=json.dumps(body))["body"])
    else:
        client = anthropic.AnthropicBedrock(
            base_url=provider.url, aws_access_key=KEY, aws_secret_key=KEY, aws_region="us-east-1"
        )
        assert list(client.messages.create(model=model, max_tokens=9, messages=HI, stream=streamed))
    call = only_call(spans)
    assert (call.api, call.provider, call.model) == ("messages", "aws.bedrock", model)
    assert (call.output[0].content, call.cost_usd) == ("Hello", pytest.approx(220 / 1e6))


def test_thinking_that_is_only_in_the_total_is_billed(spans, provider):
    provider.script = lambda _: Says("Hi", tokens=Tokens(thinking=1000))
    openai.OpenAI().chat.completions.create(model="gemini-2.5-flash", messages=HI)
    usage = only_call(spans).usage
    assert (usage.output_tokens, usage.reasoning_tokens) == (1020, 1000)


def test_audio_is_billed_at_its_own_rates(spans, provider):
    reply = completion("Hi", "gpt-audio", input_tokens=1000, output_tokens=500)
    reply["usage"]["prompt_tokens_details"] = {"audio_tokens": 900}
    reply["usage"]["completion_tokens_details"] = {"audio_tokens": 400}
    provider.script = lambda _: RawReply(200, reply)
    openai.OpenAI().chat.completions.create(model="gpt-audio", messages=HI)
    totals = {"input_tokens": 1000, "output_tokens": 500}
    spoken = ListedUsage(**totals, input_audio_tokens=900, output_audio_tokens=400)
    cost = only_call(spans).cost_usd
    assert cost == pytest.approx(float(calc_price(spoken, "gpt-audio").total_price))
    assert cost > 2 * calc_price(ListedUsage(**totals), "gpt-audio").total_price


def test_a_call_keeps_what_resending_it_needs_and_an_image_only_once(spans, provider):
    picture = "data:image/png;base64,iVBORw0KGgo"
    content = [
        {"type": "input_image", "image_url": picture},
        {"type": "input_file", "file_id": "f"},
    ]
    strict = {"type": "function", "name": "lookup", "parameters": clients.SCHEMA, "strict": True}
    reply = openai.OpenAI().responses.create(
        model="gpt-4o-mini",
        input=[{"role": "user", "content": content}],
        tools=[strict, {"type": "web_search"}],
    )
    call = only_call(spans)
    assert call.sent() | {"model": call.model} == provider.asked[0].body
    assert (call.response_id, call.received()) == (reply.id, provider.stored[reply.id][1:])
    assert repr(spans).count(picture) == 1


def test_a_remote_servers_token_is_not_recorded(spans, provider):
    server = {"type": "url", "url": "https://crm.example", "authorization_token": KEY}
    anthropic.Anthropic().beta.messages.create(
        model="claude-haiku-4-5", max_tokens=9, messages=HI, mcp_servers=[server]
    )
    assert only_call(spans).settings["mcp_servers"][0]["url"] == "https://crm.example"


def test_redacting_the_messages_by_name_leaves_nothing_of_them(spans, provider):
    openai.OpenAI().chat.completions.create(**ASK | {"messages": [HI[0] | {"name": "Nguyen"}]})
    Redactor(RedactionRules(attributes=("gen_ai.input.*",)), b"k" * 32).redact_spans(spans)
    assert "Nguyen" not in repr(spans)
    assert only_call(spans).sent() is None


@pytest.mark.parametrize("post", [httpx2.post, requests.post])
def test_a_request_built_by_hand_is_traced_only_inside_a_workflow(spans, provider, post):
    def ask():
        post(f"{provider.url}/v1/chat/completions", json=ASK)
        post(f"{provider.url}/support/messages", json={"messages": HI})

    ask()
    assert spans == []
    goldtrace.workflow(ask)()
    assert only_call(spans).cost_usd > 0


def test_a_model_api_that_is_not_read_makes_the_cost_unknown(spans, provider):
    @goldtrace.workflow
    def ask():
        openai.OpenAI().chat.completions.create(**ASK)
        httpx2.post(f"{provider.url}/v2/chat", json={"model": "command-r", "messages": HI})

    ask()
    trace = read_trace(spans)
    assert [call.api for call in trace.llm_calls] == ["chat_completions", "other"]
    assert trace.cost_usd is None


@pytest.mark.parametrize(
    ("read", "sent"),
    [
        (streams.server_sent_events, 'event: a\r\ndata: {"a": "é"}\r\n\r\n: ping\n'.encode() * 2),
        (streams.aws_events, frame("a", "é") * 2),
    ],
)
def test_events_are_read_however_the_network_splits_them(read, sent):
    unread, events = bytearray(), []
    for byte in sent:
        unread.append(byte)
        events += read(unread)
    assert events == [{"a": "é"}] * 2


def test_a_version_without_the_hooked_method_is_reported_and_runs_on(caplog):
    with caplog.at_level(logging.WARNING, "goldtrace"):
        patching.wrap("json", "JSONDecoder.no_such_method", print)
    assert "version of json, which has no JSONDecoder.no_such_method" in caplog.text


def test_no_vendor_is_imported_until_the_app_imports_it(provider):
    app = """
import sys, goldtrace
assert "goldtrace._providers" not in sys.modules
from goldtrace._capture import capture_locally
capture_locally(lambda span: print(span.name))
vendors = {"openai", "anthropic", "google.genai", "botocore", "litellm", "requests"}
assert not vendors & sys.modules.keys()
from tests.support.providers import clients
clients.run("bedrock", "Hi", None)
"""
    done = subprocess.run([sys.executable, "-c", app], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"chat {clients.Bedrock.model}\n", "")
