import time
from types import SimpleNamespace

import pytest

from goldtrace_replay.candidates import pacing
from goldtrace_replay.worker import model_calls
from goldtrace_replay.worker.sdk import Request, registry
from tests.replay.harness import opened, output, run_all, run_one, statuses, write
from tests.support.model_server import ModelServer, RawReply
from tests.support.requirements import free_port

APP = """
    import asyncio, os, urllib.request
    import httpx2, openai

    URL = open("url").read()
    client = openai.OpenAI(base_url=URL, api_key="secret-key", max_retries=0)
    async_client = openai.AsyncOpenAI(base_url=URL, api_key="secret-key", max_retries=0)

    def request(text):
        return {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": text}]}

    def ask(text, client=client):
        try:
            return client.chat.completions.create(**request(text)).choices[0].message.content
        except openai.OpenAIError:
            return "fallback"

    async def ask_async(text):
        reply = await async_client.chat.completions.create(**request(text))
        return reply.choices[0].message.content

    def by_hand(text):
        os.environ["OPENAI_BASE_URL"] = URL
        try:
            httpx2.post(f"{URL}/chat/completions", json=request(text), trust_env=False)
        finally:
            del os.environ["OPENAI_BASE_URL"]

    def run(code):
        return eval(code)
"""


def echo(request):
    return request["messages"][-1]["content"]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with ModelServer(echo) as server:
        server._server.RequestHandlerClass.protocol_version = (
            "HTTP/1.1"  # so connections are pooled
        )
        folder = write(tmp_path_factory.mktemp("model"), {"app.py": APP, "url": server.base_url})
        with opened(folder, concurrency=4) as executor:
            yield SimpleNamespace(server=server, executor=executor, folder=folder)


@pytest.fixture
def server(shared):
    shared.server.script = echo
    shared.server.requests.clear()
    return shared.server


@pytest.fixture
def executor(shared, server):
    return shared.executor


def test_a_model_needs_no_listing_and_its_calls_are_counted(executor):
    outcome = run_one(executor, "[ask('a'), ask('b')]")
    assert output(outcome) == ["a", "b"]
    assert [call.messages[0].content for call in outcome.recording.llm_calls] == ["a", "b"]
    assert outcome.recording.usage.input_tokens == 200
    assert outcome.recording.cost_usd > 0
    assert "secret-key" not in outcome.model_dump_json()


@pytest.mark.parametrize("code", ["ask_async('{}')", "asyncio.run(ask_async('{}'))"])
def test_a_module_level_async_client_serves_every_case(executor, code):
    outcomes = run_all(executor, [code.format(number) for number in range(16)])
    assert [output(each) for each in outcomes] == [str(number) for number in range(16)]
    assert executor.description.notes == []


def test_a_request_built_by_hand_is_priced_from_its_reply_or_is_unknown(executor, server):
    traced, both = run_all(executor, ["ask('a')", "[by_hand('a'), ask('a')]"])
    assert both.recording.cost_usd == 2 * traced.recording.cost_usd
    server.script = lambda _: RawReply(200, b"data: streamed")
    unknown = run_one(executor, "by_hand('a')")
    assert unknown.status == "ok"
    assert unknown.recording.cost_usd is None


def test_one_429_pauses_everyone_and_the_wait_is_neither_latency_nor_timeout(shared, server):
    arrivals = []

    def refuse_second(request):
        arrivals.append(time.monotonic())
        return RawReply(429, headers={"Retry-After": "3"}) if len(arrivals) == 2 else "fine"

    server.script = refuse_second
    with opened(shared.folder, timeout=2.5, rate_limit=120) as executor:
        outcomes = run_all(executor, ["ask('a')", "ask('b')", "ask_async('c')"])
    assert [output(each) for each in outcomes] == ["fine"] * 3
    assert arrivals[2] - arrivals[1] >= 3
    assert arrivals[3] - arrivals[1] >= 3.5
    assert max(each.recording.latency_ms for each in outcomes) < 2500


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (RawReply(500), "answered 500"),
        (RawReply(401), "answered 401"),
        (RawReply(429, {"error": {"code": "insufficient_quota"}}), "answered 429"),
        (RawReply(429, headers={"Retry-After": "0"}), "kept answering 429"),
    ],
)
def test_an_endpoint_that_fails_is_a_fault_even_when_the_app_falls_back(
    executor, server, reply, message
):
    server.script = lambda _: reply
    outcome = run_one(executor, "ask('a')")
    assert outcome.status == "fault"
    assert message in outcome.recording.error
    assert len(server.requests) <= pacing.MAX_REFUSALS
    server.script = echo
    assert output(run_one(executor, "ask('again')")) == "again"


def test_an_unreachable_endpoint_is_a_fault(executor):
    code = f"ask('a', client.with_options(base_url='http://127.0.0.1:{free_port()}'))"
    outcome = run_one(executor, code)
    assert outcome.status == "fault"
    assert "could not be reached" in outcome.recording.error


def test_a_retry_that_succeeds_and_a_bad_request_are_the_workflows_own(executor, server):
    replies = [RawReply(503), "second try", RawReply(400)]
    server.script = lambda _: replies.pop(0)
    assert output(run_one(executor, "[ask('a'), ask('a')]")) == ["fallback", "second try"]
    assert statuses(run_all(executor, ["ask_async('b')"])) == ["error"]


def test_a_candidate_and_its_baseline_share_one_limit():
    candidate, baseline = pacing.Pacers(600), pacing.Pacers(600)
    started = time.monotonic()
    for pacers in (candidate, baseline, candidate):
        assert pacers["model:443"].turn(object(), None).result(60)
    assert time.monotonic() - started >= 0.2


@pytest.mark.parametrize(
    ("url", "is_let_through"),
    [
        ("https://api.openai.com/v1/chat/completions", True),
        ("https://api.anthropic.com/v1/messages", True),
        ("https://api.openai.com/v1/organization/invites", False),
        ("http://api.openai.com/v1/chat/completions", False),
        ("https://api.openai.com.example/v1/chat/completions", False),
    ],
)
def test_only_a_model_request_goes_to_a_vendors_own_host_by_hand(url, is_let_through):
    """Only the decision is made, and nothing is sent."""
    request = Request("POST", url, '{"model": "m", "messages": []}')
    assert bool(model_calls._supervision(request, registry.api_of(request))) == is_let_through
