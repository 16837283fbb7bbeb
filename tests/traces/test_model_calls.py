"""Each request to a model is counted and priced once."""

import pytest

from goldtrace_traces.dialects.usage import usage_tokens
from goldtrace_traces.pricing import Tokens
from goldtrace_traces.reading import read_trace
from tests.traces.spans import chat, span, user

AGENT = {"gen_ai.operation.name": "invoke_agent"}
FAILED = {"status": "error", "status_message": "429"}
WIDE, NARROW = (10, 90), (11, 89)

# name: the spans under the root, and the input tokens of each request among them
SHAPES = {
    "one after another, with a test server's one id": (
        [span(2, 1, chat(response_id="x")), span(3, 1, chat(response_id="x"), scope="b")],
        [100, 100],
    ),
    "in parallel": (
        [span(n, 1, chat(response_id="x"), at=WIDE) for n in (2, 3)],
        [100, 100],
    ),
    "nested, through an HTTP span": (
        [span(2, 1, chat(), at=WIDE), span(3, 2), span(4, 3, chat(), scope="b")],
        [100],
    ),
    "nested, with usage on the outer only": (
        [span(2, 1, chat(), at=WIDE), span(3, 2, chat(None))],
        [100],
    ),
    "side by side": (
        [
            span(2, 1, chat(response_id="x"), at=WIDE, scope="openllmetry"),
            span(3, 1, chat(response_id="x"), at=NARROW, scope="anthropic"),
        ],
        [100],
    ),
    "side by side, and streamed without an id": (
        [span(2, 1, chat(), at=WIDE), span(3, 1, chat(response_id="x"), at=NARROW, scope="b")],
        [100],
    ),
    "side by side, three times": (
        [span(n, 1, chat(response_id="x"), at=(n, 90), scope=str(n)) for n in (2, 3, 4)],
        [100],
    ),
    "in parallel through two libraries, with the same usage": (
        [span(n, 1, chat(response_id=str(n)), at=WIDE, scope=str(n)) for n in (2, 3)],
        [100, 100],
    ),
    "side by side, and refused": (
        [
            span(2, 1, chat(None), at=WIDE, scope="openllmetry", **FAILED),
            span(3, 1, chat(None), at=NARROW, scope="anthropic", **FAILED),
        ],
        [None],
    ),
    "a total around its parts": (
        [span(2, 1, chat((300, 20)), at=WIDE), span(3, 2, chat()), span(4, 2, chat((200, 10)))],
        [100, 200],
    ),
    "a total on an agent": (
        [span(2, 1, chat() | AGENT, at=WIDE), span(3, 2, chat())],
        [100],
    ),
    "an agent that runs elsewhere": (
        [span(2, 1, chat() | AGENT, at=WIDE), span(3, 2, chat() | AGENT)],
        [100],
    ),
    "retries inside one call": (
        [span(2, 1, chat(), at=WIDE), span(3, 2, chat(None), **FAILED), span(4, 2, chat(None))],
        [100],
    ),
    "a guardrail's call inside another": (
        [span(2, 1, chat(response_id="x"), at=WIDE), span(3, 2, chat((7, 1), "y"))],
        [100, 7],
    ),
    "a call inside a tool inside a call": (
        [span(2, 1, chat(), at=WIDE), span(3, 2, {"gen_ai.tool.name": "t"}), span(4, 3, chat())],
        [100, 100],
    ),
}


@pytest.mark.parametrize(("spans", "requests"), SHAPES.values(), ids=SHAPES)
def test_requests_are_counted_once(spans, requests):
    trace = read_trace([span(1), *spans])
    assert [call.usage and call.usage.input_tokens for call in trace.llm_calls] == requests
    assert trace.usage.input_tokens == sum(filter(None, requests))
    assert trace.cost_usd == pytest.approx(
        (trace.usage.input_tokens * 0.15 + trace.usage.output_tokens * 0.6) / 1e6
    )


def test_content_comes_from_whichever_span_has_it():
    spans = [span(1, None, chat()), span(2, 1, chat(None, messages=[user("hi")]))]
    (call,) = read_trace(spans).llm_calls
    assert (call.messages[0].content, call.usage.input_tokens) == ("hi", 100)


@pytest.mark.parametrize("unknown", [chat(None), chat(model="my-model")])
def test_one_call_of_unknown_cost_makes_the_total_unknown(unknown):
    trace = read_trace([span(1), span(2, 1, chat()), span(3, 1, unknown)])
    assert trace.llm_calls[0].cost_usd > 0
    assert trace.cost_usd is None


def test_an_embedding_is_priced_but_is_not_the_apps_input():
    embedding = chat((1000, 0), model="text-embedding-3-small", messages=[user("query")])
    embedding["gen_ai.operation.name"] = "embeddings"
    trace = read_trace([span(1), span(2, 1, embedding), span(3, 1, chat(messages=[user("hi")]))])
    assert trace.input == "hi"
    assert trace.llm_calls[0].cost_usd == pytest.approx(2e-5)


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 161, "prompt_tokens_details": {"cached_tokens": 64}},
        {"input_tokens": 161, "input_tokens_details": {"cached_tokens": 64}},
        {"input_tokens": "161", "input_token_details": {"cache_read": 64.0}},
        {"input_tokens": 97, "cache_read_input_tokens": 64},
        {"input_tokens": 161, "cache_read_input_tokens": 64, "total_tokens": 161},
    ],
)
def test_cached_tokens_are_inside_the_input_once(usage):
    assert usage_tokens(usage) == Tokens(161, 0, 64)
