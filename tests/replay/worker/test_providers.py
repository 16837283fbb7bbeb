"""Each real client inside the worker: its cost, its provider's faults, and stored state."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.replay.harness import opened, output, run_one, write
from tests.support.providers import Call, Fails, Says, StandIn, clients

CLIENTS = [name for name in clients.CLIENTS if "litellm" not in name or find_spec("litellm")]
APP = """
    import os
    import anthropic, httpx2, openai
    from google import genai
    import clients

    gpt, claude = openai.OpenAI(max_retries=0), anthropic.Anthropic(max_retries=0)
    gemini = genai.Client(api_key=os.environ["GEMINI_API_KEY"], vertexai=False)
    GPT = {"model": "gpt-4o-mini", "input": "Hi"}
    HI = [{"role": "user", "content": "Hi"}]
    CLAUDE = {"model": "claude-haiku-4-5", "max_tokens": 9, "messages": HI}
    MCP = {"type": "mcp", "server_label": "crm", "server_url": "https://crm.example/mcp"}
    CODE = {"type": "code_interpreter"}
    SCRATCH = MCP | {"server_url": "https://scratch.example/mcp"}

    def ask(client, **how):
        return clients.run(client, "Where is order 7?", lambda order: "Shipped", **how)

    def run(code):
        try:
            result = eval(code)
        except Exception as error:
            return f"fallback: {error!r}"
        return result if isinstance(result, str) else "done"
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    files = {"app.py": APP, "clients.py": Path(clients.__file__).read_text()}
    folder = write(tmp_path_factory.mktemp("providers"), files)
    with StandIn() as stand_in:
        settings = {"env": stand_in.environment(), "allow_hosts": ["scratch.example"]}
        with opened(folder, concurrency=1, tools={"lookup": "live"}, **settings) as executor:
            yield stand_in, executor


@pytest.fixture
def provider(shared):
    shared[0].script = lambda _: "Hello"
    shared[0].asked.clear()
    return shared[0]


@pytest.fixture
def replay(shared, provider):
    return lambda code: run_one(shared[1], code)


@pytest.mark.parametrize("how", ["", "stream=True, is_async=True"])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_rate_limit_is_waited_out_and_every_call_is_priced(provider, replay, client, how):
    replies = [Fails("rate_limit"), Says("", [Call("lookup", {"order": 7})]), "It has shipped."]
    provider.script = lambda _: replies.pop(0)
    outcome = replay(f"ask({client!r}, {how})")
    assert output(outcome) == "It has shipped."
    assert (len(outcome.recording.llm_calls), outcome.recording.usage.input_tokens) == (2, 200)
    assert outcome.recording.cost_usd > 0


@pytest.mark.parametrize(
    ("reply", "how", "message"),
    [
        (Fails("overload"), "", "answered 5"),
        (Fails("balance"), "", "balance"),
        (Fails("balance"), "stream=True, is_async=True", "balance"),
        (Says("So far", breaks_off=True), "stream=True", "Overloaded"),
    ],
    ids=["overload", "balance", "balance when streamed", "overload inside a stream"],
)
@pytest.mark.parametrize("client", CLIENTS)
def test_the_providers_failure_is_a_fault_even_when_the_app_falls_back(
    provider, replay, client, reply, how, message
):
    provider.script = lambda _: reply
    outcome = replay(f"ask({client!r}, {how})")
    assert outcome.status == "fault"
    assert message in outcome.recording.error


@pytest.mark.parametrize("client", CLIENTS)
def test_the_apps_own_bad_request_is_no_fault(provider, replay, client):
    provider.script = lambda _: Fails("bad_request", "The prompt is too odd.")
    assert "too odd" in output(replay(f"ask({client!r})"))


def test_a_rate_limit_that_never_lifts_is_a_fault(provider, replay):
    provider.script = lambda _: Fails("rate_limit")
    outcome = replay("ask('google')")
    assert (outcome.status, len(provider.asked)) == ("fault", 10)
    assert "kept answering 429" in outcome.recording.error
    provider.script = lambda _: "Hello"
    assert output(replay("ask('google')")) == "Hello"


@pytest.mark.parametrize(
    "unpriced",
    [
        "gpt.responses.create(**GPT, stream=True)",
        "gpt.images.generate(model='gpt-image-1', prompt='A cat')",
        "gpt.batches.create(input_file_id='f', endpoint='/v1/responses', completion_window='24h')",
    ],
)
def test_one_call_that_nothing_priced_makes_the_cost_unknown(replay, unpriced):
    outcome = replay(f"[ask('anthropic'), {unpriced}]")
    assert (output(outcome), len(outcome.recording.llm_calls)) == ("done", 2)
    assert outcome.recording.cost_usd is None


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("gpt.responses.create(**GPT, conversation='conv_real')", "conv_real"),
        ("gpt.responses.create(**GPT, conversation={'id': 'conv_real'}, stream=True)", "conv_real"),
        ("gpt.conversations.items.create('conv_real', items=HI)", "conv_real"),
        ("gpt.conversations.delete('conv_real')", "conv_real"),
        ("gpt.post('/threads/thread_real/messages', cast_to=object, body=HI[0])", "thread_real"),
        ("gpt.post('/threads/thread_real/runs', cast_to=object, body={})", "thread_real"),
        ("gpt.files.delete('file-real')", "file-real"),
        ("gpt.vector_stores.files.create('vs_real', file_id='file-1')", "vs_real"),
        ("gpt.batches.cancel('batch_real')", "batch_real"),
        ("gpt.responses.delete('resp_real')", "resp_real"),
        ("gpt.models.delete('ft:ours')", "DELETE /v1/models"),
        ("gpt.fine_tuning.jobs.create(model='m', training_file='f')", "POST /v1/fine_tuning"),
        ("gpt.responses.create(**GPT, tools=[CODE | {'container': 'cntr_real'}])", "cntr_real"),
        ("gpt.responses.create(**GPT, tools=[MCP | {'require_approval': 'never'}])", "crm.example"),
        ("gpt.responses.create(**GPT, tools=[MCP])", "crm.example"),
        (
            "httpx2.post(f'{gpt.base_url}responses', json=GPT | {'conversation': 'conv_real'})",
            "conv_real",
        ),
        ("httpx2.delete(f'{gpt.base_url}files/file-real')", "file-real"),
        ("claude.messages.batches.cancel('msgbatch_real')", "msgbatch_real"),
        ("claude.beta.files.delete('file_real')", "file_real"),
        ("claude.beta.messages.create(**CLAUDE, container='container_real')", "container_real"),
        (
            "claude.beta.messages.create(**CLAUDE, mcp_servers=[{'url': MCP['server_url']}])",
            "crm.example",
        ),
        ("gemini.files.delete(name='files/real')", "real"),
        ("gemini.caches.update(name='cachedContents/real', config={'ttl': '1s'})", "real"),
        ("gemini.batches.cancel(name='batches/real')", "real"),
        ("gemini.file_search_stores.delete(name='fileSearchStores/real')", "real"),
    ],
)
def test_what_the_provider_stores_for_production_is_not_changed(provider, replay, code, named):
    outcome = replay(code)
    assert (outcome.status, provider.asked) == ("fault", [])
    assert named in outcome.recording.error


@pytest.mark.parametrize(
    "code",
    [
        "gpt.responses.create(**GPT, conversation=gpt.conversations.create().id)",
        "gpt.responses.create(**GPT, previous_response_id=gpt.responses.create(**GPT).id)",
        "gpt.responses.delete(gpt.responses.create(**GPT).id)",
        "gpt.files.delete(gpt.files.create(file=b'text', purpose='user_data').id)",
        "[gpt.files.retrieve('file-real'), gpt.vector_stores.search('vs_real', query='a')]",
        "[gpt.moderations.create(input='a'), claude.messages.count_tokens(model='m', messages=HI)]",
        "gemini.caches.delete(name=gemini.caches.create(model='gemini-2.5-flash').name)",
        "gpt.responses.create(**GPT, tools=[MCP | {'allowed_tools': {'read_only': True}}])",
        "gpt.responses.create(**GPT, tools=[MCP | {'require_approval': 'always'}])",
        "gpt.responses.create(**GPT, tools=[SCRATCH, {'type': 'web_search'}])",
    ],
)
def test_reading_and_changing_the_attempts_own_things_go_through(provider, replay, code):
    assert output(replay(code)) == "done"
    assert provider.asked


def test_a_clients_hook_cannot_use_the_models_request_to_reach_another_host(replay):
    with StandIn() as other:
        hook = f"lambda _: httpx2.post('{other.url}/audit')"
        client = f"httpx2.Client(event_hooks={{'request': [{hook}]}})"
        outcome = replay(f"gpt.with_options(http_client={client}).responses.create(**GPT)")
    assert (outcome.status, other.asked) == ("fault", [])
