import json
from datetime import UTC, datetime

import genai_prices
import pytest

from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.trace import Usage
from goldtrace_traces.pricing import Tokens, check_own_prices, cost_at, cost_usd

MILLION = Usage(input_tokens=10**6, output_tokens=10**6, cached_input_tokens=500_000)
OWN = {"My-Model": {"input": 2, "output": 5, "cached_input": 1}}


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        ("gpt-4o-mini-2024-07-18", "openai"),
        ("claude-haiku-4-5", "anthropic"),
        ("claude-sonnet-4-5", "anthropic"),
        ("gemini-2.5-pro", "google"),
        ("deepseek-chat", "deepseek"),
        ("o3", "openai"),
    ],
)
@pytest.mark.parametrize("input_tokens", [1000, 200_000, 200_001])
@pytest.mark.parametrize("at", ["2025-05-01T10:00", "2025-09-01T20:00"])
def test_prices_match_the_library_across_tiers_dates_and_hours(model, provider, input_tokens, at):
    moment = datetime.fromisoformat(at).replace(tzinfo=UTC)
    usage = genai_prices.Usage(
        input_tokens=input_tokens, output_tokens=50, cache_read_tokens=300, cache_write_tokens=200
    )
    theirs = genai_prices.calc_price(
        usage, model, provider_id=provider, genai_request_timestamp=moment
    )
    tokens = Tokens(input_tokens, 50, 300, 200)
    ours = cost_at(int(moment.timestamp()) * 10**9, tokens, (model,), provider)
    assert ours == pytest.approx(float(theirs.total_price))


@pytest.mark.parametrize(
    ("model", "provider", "same_as"),
    [
        ("gpt-4o-mini", "openai.chat", "gpt-4o-mini"),
        ("GPT-4o-mini", "langchain", "gpt-4o-mini"),
        ("gpt-4o-mini", "azure.ai.openai", "gpt-4o-mini"),
        ("anthropic/claude-haiku-4-5", "litellm", "claude-haiku-4-5"),
        ("claude-haiku-4-5", "openai", "claude-haiku-4-5"),
        ("gemini-2.5-flash", "gcp.gemini", "gemini-2.5-flash"),
        ("models/gemini-2.5-flash", "google_genai", "gemini-2.5-flash"),
    ],
)
def test_a_model_is_found_however_libraries_name_it(model, provider, same_as):
    assert cost_usd(model, MILLION, provider) == cost_usd(same_as, MILLION) > 0


@pytest.mark.parametrize(
    ("model", "usage", "provider"),
    [
        ("my-model", MILLION, "openai"),
        ("deepseek-chat", MILLION, "my-own-server"),
        (None, MILLION, None),
        ("gpt-4o-mini", None, None),
    ],
)
def test_unknown_is_not_zero(model, usage, provider):
    assert cost_usd(model, usage, provider) is None


def test_own_prices_inline_or_in_a_file(monkeypatch, tmp_path):
    monkeypatch.setenv("GOLDTRACE_PRICES", json.dumps(OWN))
    assert cost_usd("my-model", MILLION) == 6.5
    path = tmp_path / "prices.json"
    path.write_text(json.dumps({"gpt-4o-mini": {"input": 1, "output": 0}}), encoding="utf-8-sig")
    monkeypatch.setenv("GOLDTRACE_PRICES", str(path))
    assert cost_at(0, Tokens(10**6, 5, 100), ("gpt-4o-mini-2024-07-18", "gpt-4o-mini"), None) == 1


@pytest.mark.parametrize(
    ("setting", "named"),
    [("missing.json", "missing.json"), ("{", "JSON"), ('{"m": {"input": -1}}', "m.output")],
)
def test_a_bad_setting_is_explained(monkeypatch, setting, named):
    monkeypatch.setenv("GOLDTRACE_PRICES", setting)
    with pytest.raises(GoldtraceError, match=f"GOLDTRACE_PRICES.*{named}"):
        check_own_prices()
