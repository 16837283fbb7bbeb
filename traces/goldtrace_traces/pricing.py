"""What a model call cost. An unknown price is None, never zero."""

import os
import re
from datetime import UTC, datetime
from functools import lru_cache
from operator import mul
from pathlib import Path
from time import time_ns
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from goldtrace_schemas.errors import GoldtraceError, describe_invalid
from goldtrace_schemas.model import Model
from goldtrace_schemas.trace import Usage

PRICES_VARIABLE = "GOLDTRACE_PRICES"

# Off-peak prices begin and end on the half hour.
_PERIOD_NS = 1800 * 10**9
# These name the client or the framework, which may have been talking to anyone.
_CLIENTS = {"openai", "langchain", "litellm", "strands-agents", "crewai", "spring"}
# The price list's names for vendors that the GenAI conventions and LiteLLM spell otherwise.
_VENDORS = {"gcp": "google", "gemini": "google", "vertex": "google", "bedrock": "aws"}
# Bedrock names a model by its maker, after an optional region: "us.anthropic.claude-sonnet-4".
_BEDROCK_ID = re.compile(r"([a-z-]+\.){1,2}[a-z]")

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Tokens(NamedTuple):
    """The fields of `Usage`, in its order, in a form that is quick to make."""

    input: int  # Cache reads, cache writes and audio are included.
    output: int  # Thinking and audio are included.
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # These are among the cache writes.
    reasoning: int = 0
    audio_input: int = 0
    cached_audio: int = 0  # These are among both the cache reads and the audio input.
    audio_output: int = 0
    web_searches: int = 0


class OwnPrice(Model):
    """US dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None
    audio_input: Dollars | None = None
    audio_output: Dollars | None = None


# The price list's name for each of `Tokens`, and the kind whose price stands in for a missing one.
_KINDS: dict[str, tuple[str, str | None]] = {
    "input": ("input_mtok", None),
    "output": ("output_mtok", None),
    "cache_read": ("cache_read_mtok", "input"),
    "cache_write": ("cache_write_mtok", "input"),
    "cache_write_1h": ("cache_write_1h_mtok", "cache_write"),
    "reasoning": ("output_reasoning_mtok", "output"),
    "audio_input": ("input_audio_mtok", "input"),
    "cached_audio": ("cache_audio_read_mtok", "cache_read"),
    "audio_output": ("output_audio_mtok", "output"),
    "web_searches": ("web_searches_kcount", None),
}


class _Tier(NamedTuple):
    """Dollars for a million of each of `Tokens`, when the input is longer than `above`."""

    above: int
    rates: list[float]


def cost_usd(model: str | None, usage: Usage | None, provider: str | None = None) -> float | None:
    """Price a call at today's prices."""
    if usage is None:
        return None
    return cost_at(time_ns(), Tokens(*dict(usage).values()), (model,), provider)


def cost_at(
    at_ns: int, tokens: Tokens, names: tuple[str | None, ...], provider: str | None
) -> float | None:
    """`names` are those of one model, the most exact first."""
    for tier in _tiers(names, provider, at_ns // _PERIOD_NS, os.environ.get(PRICES_VARIABLE)):
        if tokens.input > tier.above:
            return float(sum(map(mul, _billed_once(tokens), tier.rates))) / 1e6
    return None


def _billed_once(tokens: Tokens) -> tuple[int, ...]:
    """Take each part out of the totals that include it."""
    input_, output, read, write, write_1h, reasoning, audio, cached_audio, spoken, searches = tokens
    fresh_audio = max(audio - cached_audio, 0)
    return (
        max(input_ - read - write - fresh_audio, 0),
        max(output - reasoning - spoken, 0),
        max(read - cached_audio, 0),
        max(write - write_1h, 0),
        *(write_1h, reasoning, fresh_audio, cached_audio, spoken, searches),
    )


def check_own_prices() -> None:
    """Lets a long-running process refuse a bad setting at its start."""
    _own_prices(os.environ.get(PRICES_VARIABLE))


@lru_cache(maxsize=4)
def _own_prices(setting: str | None) -> dict[str, OwnPrice]:
    if not setting:
        return {}
    try:
        inline = setting.lstrip().startswith("{")
        text = setting if inline else Path(setting).read_text("utf-8-sig", "replace")
        prices = TypeAdapter(dict[str, OwnPrice]).validate_json(text)
    except (OSError, ValidationError) as error:
        problem = describe_invalid(error) if isinstance(error, ValidationError) else error
        raise GoldtraceError(
            f"{PRICES_VARIABLE} cannot be used: {problem}. Set it to JSON, or to a JSON file's "
            'path, in dollars per million tokens: {"my-model": {"input": 0.2, "output": 0.6}}'
        ) from error
    return {name.lower(): price for name, price in prices.items()}


@lru_cache(maxsize=4096)
def _tiers(
    names: tuple[str | None, ...], provider: str | None, period: int, setting: str | None
) -> list[_Tier]:
    """The dearest tier first; none for a model without a price."""
    known = [name.lower() for name in names if name]
    for name in known:
        if own := _own_prices(setting).get(name):
            return _tiers_of(own.model_dump() | {"cache_read": own.cached_input})
    for name in known:
        if listed := _listed_model(name, provider):
            at = datetime.fromtimestamp(period * _PERIOD_NS / 1e9, UTC)
            prices = listed.get_prices(at)
            return _tiers_of(
                {kind: getattr(prices, key, None) for kind, (key, _) in _KINDS.items()}
            )
    return []


@lru_cache(maxsize=1024)
def _listed_model(name: str, provider: str | None) -> Any:
    from genai_prices.data_snapshot import get_snapshot

    vendor = provider and re.split("[._]", provider.lower())[0]  # "openai.chat", "google_genai"
    vendor = _VENDORS.get(vendor or "", vendor)
    prefix, _, bare = name.rpartition("/")  # "anthropic/claude-haiku-4-5", "models/gemini-2.5-pro"
    attempts: list[tuple[str | None, str]] = []
    if provider:
        attempts += [(provider, name), (vendor, name), (vendor, bare)]
    if not vendor or vendor in _CLIENTS:
        attempts += [("aws", bare)] if _BEDROCK_ID.match(bare) else []
        attempts += [(prefix or None, bare), ("openai", name)]
    for provider_id, reference in attempts:
        try:
            return get_snapshot().find_provider_model(reference, None, provider_id, None)[1]
        except LookupError:
            continue
    return None


def _tiers_of(given: dict[str, Any]) -> list[_Tier]:
    if given["input"] is None:
        return []
    prices: dict[str | None, Any] = {}
    for kind, (_, fallback) in _KINDS.items():
        prices[kind] = prices.get(fallback, 0) if given.get(kind) is None else given[kind]
    prices["web_searches"] *= 1000  # Searches are listed by the thousand.
    starts = {-1, *(tier.start for kind in prices.values() for tier in getattr(kind, "tiers", ()))}
    return [
        _Tier(start, [_rate_above(price, start) for price in prices.values()])
        for start in sorted(starts, reverse=True)
    ]


def _rate_above(price: Any, start: int) -> float:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(price, "base", price))
