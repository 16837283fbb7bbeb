"""Nothing is sent here: these tests only ask where a call would go, and with which key."""

import os

import pytest

from goldtrace_replay.candidates.prompts.routes import route_of
from goldtrace_replay.candidates.settings import PromptCandidate
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.trace import LlmCall

GPT = LlmCall(model="gpt-4o", api="chat_completions", provider="openai")
CLAUDE = LlmCall(model="claude-haiku-4-5", api="messages", provider="anthropic")
GEMINI_BY_CHAT = LlmCall(model="gemini-3-pro", api="chat_completions", provider="openai")
LOCAL = "http://127.0.0.1:9"


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name in [name for name in os.environ if name.endswith("_BASE_URL")]:
        monkeypatch.delenv(name)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OWN"):
        monkeypatch.setenv(name, "fake")


@pytest.mark.parametrize(
    ("call", "spec", "url", "key"),
    [
        (GPT, {"model": "claude-x"}, "api.anthropic.com/v1/messages", "ANTHROPIC_API_KEY"),
        (GPT, {"model": "anthropic:x"}, "api.anthropic.com/v1/messages", "ANTHROPIC_API_KEY"),
        (CLAUDE, {"model": "o3"}, "api.openai.com/v1/chat/completions", "OPENAI_API_KEY"),
        (GEMINI_BY_CHAT, {}, "googleapis.com/v1beta/openai/chat/completions", "GEMINI_API_KEY"),
        (CLAUDE, {"base_url": LOCAL}, f"{LOCAL}/v1/messages", None),
        (CLAUDE, {"model": "llama3:8b", "base_url": LOCAL}, f"{LOCAL}/chat/completions", None),
        (GPT, {"model": "claude-x", "base_url": LOCAL, "api_key_env": "OWN"}, "completions", "OWN"),
    ],
)
def test_a_key_goes_to_its_own_vendor_or_where_the_suite_says(call, spec, url, key):
    route = route_of(call, PromptCandidate(**spec))
    assert route.url.endswith(url)
    assert route.key_variable == key


def test_a_gateway_is_not_passed_over(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", LOCAL)
    assert route_of(GPT, PromptCandidate(model="claude-x")).url == f"{LOCAL}/chat/completions"


@pytest.mark.parametrize(
    ("call", "spec", "message"),
    [
        (GPT, {"model": "claude-x", "api_key_env": "OWN"}, "taken for a key of openai"),
        (GPT, {"api_key_env": "ANTHROPIC_API_KEY"}, "taken for a key of anthropic"),
        (GPT.model_copy(update={"provider": "azure.ai.openai"}), {}, "went to azure"),
    ],
)
def test_a_doubtful_destination_is_refused(call, spec, message):
    with pytest.raises(GoldtraceError, match=message):
        route_of(call, PromptCandidate(**spec))
