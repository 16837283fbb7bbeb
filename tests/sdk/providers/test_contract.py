"""What every vendor's module must do, shown with its real client against a stand-in.

LiteLLM is tried where it is installed, which `test_other_environments.py` arranges.
"""

import json
from importlib.util import find_spec

import pytest
from genai_prices import Usage as ListedUsage
from genai_prices import calc_price

import goldtrace
from goldtrace_traces.reading import read_trace
from tests.support.providers import Call, Fails, Says, Tokens, clients
from tests.support.providers.server import KEY

CLIENTS = [name for name in clients.CLIENTS if "litellm" not in name or find_spec("litellm")]
QUESTION = "Where are orders 7 and 8?"
ANSWER = "Đơn hàng đã được gửi."
CALLS = [Call("lookup", {"order": 7}, "call_7"), Call("lookup", {"order": 8}, "call_8")]

pytestmark = pytest.mark.parametrize("client", CLIENTS)


def looks_up_then_answers(asked):
    return ANSWER if asked.turns[-1][0] == "tool" else Says("One moment.", CALLS)


def traced(spans, client, **how):
    @goldtrace.workflow
    def ask(question):
        try:
            return clients.run(client, question, lambda order: f"Order {order} shipped", **how)
        except Exception as error:
            return f"failed: {error!r}"

    ask(QUESTION)
    assert KEY not in repr(spans)
    return read_trace(spans)


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_an_exchange_with_parallel_tools_is_recorded_whole(
    spans, provider, client, stream, is_async
):
    provider.script = looks_up_then_answers
    trace = traced(spans, client, stream=stream, is_async=is_async)
    assert trace.output == ANSWER
    first, second = trace.llm_calls
    vendor = clients.CLIENTS[client]
    for call, asked in zip(trace.llm_calls, provider.asked, strict=True):
        assert (call.api, call.model, call.error) == (vendor.api, vendor.model, None)
        assert (call.usage.input_tokens, call.usage.output_tokens) == (100, 20)
        assert call.cost_usd > 0
        assert [(tool.name, tool.description) for tool in call.tools] == [("lookup", clients.ABOUT)]
        assert call.tools[0].parameters["required"] == ["order"]
        left_out = ("model", "stream", "stream_options")
        stored = type(call).model_validate_json(call.model_dump_json())
        assert stored.sent() == {k: v for k, v in asked.body.items() if k not in left_out}
    said = [(message.role, message.content) for message in first.messages]
    assert said == [("system", clients.SYSTEM), ("user", QUESTION)]
    assert first.output[0].content == "One moment."
    assert [each.arguments for each in first.output[0].tool_calls] == [{"order": 7}, {"order": 8}]
    results = [message.content for message in second.messages if message.role == "tool"]
    assert ["Order 7 shipped" in results[0], "Order 8 shipped" in results[1]] == [True, True]
    assert second.output[0].content == ANSWER
    assert trace.cost_usd == first.cost_usd + second.cost_usd


def test_a_span_and_a_call_hold_each_text_once(spans, provider, client):
    provider.script = looks_up_then_answers
    call = traced(spans, client).llm_calls[1]
    span = json.dumps(next(one for one in spans if one.span_id == call.span_id).attributes)
    for text in (QUESTION, clients.SYSTEM, clients.ABOUT, "One moment."):
        assert (span.count(text), call.model_dump_json().count(text)) == (1, 1)
    assert span.count("Order 7 shipped") == 1


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_thinking_and_the_cache_are_each_billed_once(spans, provider, client, stream):
    vendor = clients.CLIENTS[client]
    written, for_an_hour = (300, 4000) if vendor.api in ("messages", "converse") else (0, 0)
    provider.script = lambda _: Says("Hi", tokens=Tokens(100, 20, 5000, written, for_an_hour, 70))
    (call,) = traced(spans, client, stream=stream).llm_calls
    billed = ListedUsage(
        input_tokens=5100 + written + for_an_hour,
        output_tokens=90,
        cache_read_tokens=5000,
        cache_write_tokens=written + for_an_hour,
        cache_write_1h_tokens=for_an_hour,
    )
    listed = calc_price(billed, vendor.model, provider_id="aws" if "bedrock" in client else None)
    assert call.cost_usd == pytest.approx(float(listed.total_price))
    assert call.output[0].content == "Hi"


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_a_refusal_reaches_the_app_and_the_trace_and_is_free(spans, provider, client, stream):
    provider.script = lambda _: Fails("bad_request", "The prompt is too odd.")
    trace = traced(spans, client, stream=stream)
    assert "too odd" in trace.output
    assert all(call.error for call in trace.llm_calls)
    assert (len(trace.llm_calls), trace.cost_usd) == (len(provider.asked), 0)


def test_a_stream_that_breaks_off_keeps_its_text_and_has_no_known_cost(spans, provider, client):
    provider.script = lambda _: Says("So far", breaks_off=True)
    trace = traced(spans, client, stream=True)
    (call,) = trace.llm_calls
    assert "Overloaded" in call.error
    assert (call.output[0].content, trace.cost_usd) == ("So far", None)


def test_a_model_without_a_price_has_no_known_cost(spans, provider, client):
    if client.startswith("litellm"):
        pytest.skip("LiteLLM refuses tools for a model that it does not know.")
    trace = traced(spans, client, model="unheard-of")
    assert (len(trace.llm_calls), trace.cost_usd) == (1, None)
