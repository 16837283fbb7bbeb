"""What a model call cost. An unknown price is None, never zero."""

import os
import re
from datetime import UTC, datetime
from functools import lru_cache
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
_CLIENTS = {"openai", "langchain", "litellm"}

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Tokens(NamedTuple):
    input: int  # both kinds of cached token included
    output: int
    cache_read: int = 0
    cache_write: int = 0


class OwnPrice(Model):
    """US dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None


class _Rates(NamedTuple):
    """Dollars for a million of each kind of token, when the input is longer than `above`."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float


def cost_usd(model: str | None, usage: Usage | None, provider: str | None = None) -> float | None:
    """At today's prices."""
    if usage is None:
        return None
    tokens = Tokens(usage.input_tokens, usage.output_tokens, usage.cached_input_tokens)
    return cost_at(time_ns(), tokens, (model,), provider)


def cost_at(
    at_ns: int, tokens: Tokens, names: tuple[str | None, ...], provider: str | None
) -> float | None:
    """`names` are those of one model, the most exact first."""
    for rates in _tiers(names, provider, at_ns // _PERIOD_NS, os.environ.get(PRICES_VARIABLE)):
        if tokens.input > rates.above:
            uncached = max(tokens.input - tokens.cache_read - tokens.cache_write, 0)
            return (
                uncached * rates.input
                + tokens.output * rates.output
                + tokens.cache_read * rates.cache_read
                + tokens.cache_write * rates.cache_write
            ) / 1e6
    return None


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
) -> list[_Rates]:
    """The dearest tier first; none for a model without a price."""
    known = [name.lower() for name in names if name]
    for name in known:
        if own := _own_prices(setting).get(name):
            cached = own.input if own.cached_input is None else own.cached_input
            return [_Rates(-1, own.input, own.output, cached, own.input)]
    for name in known:
        if listed := _listed_model(name, provider):
            at = datetime.fromtimestamp(period * _PERIOD_NS / 1e9, UTC)
            return _listed_tiers(listed.get_prices(at))
    return []


@lru_cache(maxsize=1024)
def _listed_model(name: str, provider: str | None) -> Any:
    from genai_prices.data_snapshot import get_snapshot

    vendor = provider and re.split("[._]", provider.lower())[0]  # "openai.chat", "google_genai"
    prefix, _, bare = name.rpartition("/")  # "anthropic/claude-haiku-4-5", "models/gemini-2.5-pro"
    attempts: list[tuple[str | None, str]] = []
    if provider:
        attempts += [(provider, name), (vendor, name), (vendor, bare)]
    if not vendor or vendor in _CLIENTS:
        attempts += [(prefix or None, bare), ("openai", name)]
    for provider_id, reference in attempts:
        try:
            return get_snapshot().find_provider_model(reference, None, provider_id, None)[1]
        except LookupError:
            continue
    return None


def _listed_tiers(prices: Any) -> list[_Rates]:
    if prices.input_mtok is None:
        return []
    kinds = (
        prices.input_mtok,
        prices.output_mtok or 0,
        prices.input_mtok if prices.cache_read_mtok is None else prices.cache_read_mtok,
        prices.input_mtok if prices.cache_write_mtok is None else prices.cache_write_mtok,
    )
    starts = {-1, *(tier.start for kind in kinds for tier in getattr(kind, "tiers", ()))}
    return [
        _Rates(start, *(_rate_above(kind, start) for kind in kinds))
        for start in sorted(starts, reverse=True)
    ]


def _rate_above(price: Any, start: int) -> float:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(price, "base", price))
