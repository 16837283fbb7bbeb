"""One call, as each library reports it, gives the same counts."""

import pytest

from goldtrace_traces.dialects.usage import usage_tokens
from goldtrace_traces.pricing import Tokens
from goldtrace_traces.reading import read_trace
from goldtrace_traces.reading.model_calls import as_usage
from tests.traces.spans import span

THINKING = Tokens(1000, 4100, reasoning=4000)
CACHED = Tokens(1000, 100, cache_read=300, cache_write=500, cache_write_1h=200)
SPOKEN = Tokens(1000, 1000, audio_input=900, audio_output=800)

ANTHROPIC = {
    "input_tokens": 200,
    "output_tokens": 100,
    "cache_read_input_tokens": 300,
    "cache_creation_input_tokens": 500,
    "cache_creation": {"ephemeral_5m_input_tokens": 300, "ephemeral_1h_input_tokens": 200},
}
OBJECTS = {
    "gemini": (
        {"promptTokenCount": 1000, "candidatesTokenCount": 100, "thoughtsTokenCount": 4000},
        THINKING,
    ),
    "gemini's python client, after a search": (
        {
            "prompt_token_count": 900,
            "tool_use_prompt_token_count": 100,
            "candidates_token_count": 100,
            "thoughts_token_count": 4000,
            "cached_content_token_count": None,
            "total_token_count": 5100,
        },
        THINKING,
    ),
    "gemini's audio": (
        {
            "promptTokenCount": 1000,
            "candidatesTokenCount": 1000,
            "promptTokensDetails": [
                {"modality": "TEXT", "tokenCount": 100},
                {"modality": "AUDIO", "tokenCount": 900},
            ],
            "candidatesTokensDetails": [{"modality": "AUDIO", "tokenCount": 800}],
        },
        SPOKEN,
    ),
    "gemini through openai": (
        {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 5100},
        THINKING,
    ),
    "openai's reasoning": (
        {
            "input_tokens": 1000,
            "output_tokens": 4100,
            "output_tokens_details": {"reasoning_tokens": 4000},
            "total_tokens": 5100,
        },
        THINKING,
    ),
    "openai's audio": (
        {
            "prompt_tokens": 1000,
            "completion_tokens": 1000,
            "prompt_tokens_details": {"audio_tokens": 900, "text_tokens": 100},
            "completion_tokens_details": {"audio_tokens": 800, "accepted_prediction_tokens": 7},
        },
        SPOKEN,
    ),
    "anthropic": (ANTHROPIC, CACHED),
    "bedrock": (
        {
            "inputTokens": 200,
            "outputTokens": 100,
            "totalTokens": 1100,
            "cacheReadInputTokens": 300,
            "cacheWriteInputTokens": 500,
            "cacheDetails": [{"ttl": "1h", "inputTokens": 200}, {"ttl": "5m", "inputTokens": 300}],
        },
        CACHED,
    ),
    "langchain": (
        {
            "input_tokens": 1000,
            "output_tokens": 100,
            "total_tokens": 1100,
            "input_token_details": {"cache_read": 300, **ANTHROPIC["cache_creation"]},
        },
        CACHED,
    ),
    "deepseek": (
        {"prompt_tokens": 1000, "prompt_cache_hit_tokens": 300, "prompt_cache_miss_tokens": 700},
        Tokens(1000, 0, cache_read=300),
    ),
}
HOLDERS = {
    "langfuse": lambda usage: {
        "langfuse.observation.type": "generation",
        "langfuse.observation.usage_details": usage,
    },
    "langfuse's response": lambda usage: {
        "langfuse.observation.type": "generation",
        "langfuse.observation.output": {"usageMetadata": usage},
    },
    "langsmith": lambda usage: {
        "langsmith.span.kind": "llm",
        "gen_ai.completion": {"usage": usage},
    },
    "mlflow": lambda usage: {"mlflow.spanType": '"LLM"', "mlflow.spanOutputs": {"usage": usage}},
    "litellm": lambda usage: {
        "gen_ai.operation.name": "chat",
        "metadata.usage_object": repr(usage),
    },
    "openinference": lambda usage: {
        "openinference.span.kind": "LLM",
        "output.value": {"usage": usage},
    },
}


def usage_of(attributes):
    return read_trace([span(1, None, attributes)]).usage


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_vendors_own_object_is_read_wherever_it_is_recorded(holder):
    found = {name: usage_of(HOLDERS[holder](usage)) for name, (usage, _) in OBJECTS.items()}
    assert found == {name: as_usage(tokens) for name, (_, tokens) in OBJECTS.items()}


def openinference(**counts):
    named = {f"llm.token_count.{key.replace('__', '.')}": n for key, n in counts.items()}
    return {"openinference.span.kind": "LLM"} | named


def genai(**counts):
    named = {f"gen_ai.usage.{key.replace('__', '.')}": n for key, n in counts.items()}
    return {"gen_ai.operation.name": "chat"} | named


def langfuse(**buckets):
    return HOLDERS["langfuse"](buckets)


@pytest.mark.parametrize(
    ("attributes", "tokens"),
    [
        (openinference(prompt=1000, completion=100, total=5100), THINKING),
        (openinference(prompt=1000, completion=100, completion_details__reasoning=4000), THINKING),
        (openinference(prompt=1000, completion=4100, completion_details__reasoning=4000), THINKING),
        (
            openinference(
                prompt=1000,
                completion=1000,
                prompt_details__audio=900,
                completion_details__audio=800,
            ),
            SPOKEN,
        ),
        (
            openinference(
                prompt=1000,
                completion=100,
                prompt_details__cache_read=300,
                prompt_details__cache_write=500,
            )
            | {"output.value": {"usage": ANTHROPIC}},
            CACHED,
        ),
        (genai(input_tokens=1000, output_tokens=100) | {"llm.usage.total_tokens": 5100}, THINKING),
        (genai(input_tokens=1000, output_tokens=4100, details__thoughts_tokens=4000), THINKING),
        (
            genai(input_tokens=900, output_tokens=10, cache_read_input_tokens=50, total_tokens=960),
            Tokens(950, 10, cache_read=50),
        ),
        (langfuse(input=1000, output=100, thoughts=4000, total=5100), THINKING),
        (langfuse(input=1000, output=100, output_reasoning_tokens=4000), THINKING),
        (langfuse(input=1000, output=4100, output_reasoning=4000, total=5100), THINKING),
        (langfuse(input=100, input_audio=900, output=200, output_audio=800), SPOKEN),
        (
            {
                "ai.operationId": "ai.generateText.doGenerate",
                "ai.usage.inputTokens": 1000,
                "ai.usage.inputTokenDetails.noCacheTokens": 1000,
                "ai.usage.outputTokens": 100,
                "ai.usage.reasoningTokens": 4000,
                "ai.usage.totalTokens": 5100,
            },
            THINKING,
        ),
    ],
)
def test_a_librarys_own_counts(attributes, tokens):
    assert usage_of(attributes) == as_usage(tokens)


def test_a_total_alone_is_no_usage():
    assert usage_tokens({"total_tokens": 50}) is None


@pytest.mark.parametrize(
    ("attributes", "model", "dollars"),
    [
        (openinference(prompt=1000, completion=100, total=5100), "gemini-2.5-flash", 0.01055),
        (
            openinference(
                prompt=1000,
                completion=1000,
                prompt_details__audio=900,
                completion_details__audio=900,
            ),
            "gpt-realtime",
            0.0884,
        ),
        (
            openinference(prompt=1000, completion=100),
            "anthropic.claude-3-5-haiku-20241022-v1:0",
            0.0012,
        ),
    ],
)
def test_the_parts_are_priced(attributes, model, dollars):
    trace = read_trace([span(1, None, attributes | {"llm.model_name": model})])
    assert trace.cost_usd == pytest.approx(dollars)
