"""Token counts, under any vendor's or library's names, with each token counted once.

Vendors disagree on whether cached tokens are part of the input, and whether thinking is part of
the output. A reported total settles both. Without one, the vendor's own names tell.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from goldtrace_traces.dialects.values import as_count, as_dict, as_list, first
from goldtrace_traces.pricing import Tokens

# Each pattern is tried on a name's letters and digits, in lower case. The first that fits decides.
_MEANINGS = [
    (re.compile(pattern), meaning)
    for pattern, meaning in (
        ("^(input|prompt)(tokens|tokencount)?$|^tokens$", "input"),
        ("^(output|completion|candidates|response)(tokens|tokencount)?$", "output"),
        ("^total(tokens|tokencount)?$", "total"),
        ("^tooluseprompttokencount$", "tool_prompt"),
        ("websearch", "web_searches"),
        ("text|image|video|document|limit|cost|miss|(no|non|un)cache|tooluse", None),
        ("cache.*audio|audio.*cache", "cached_audio"),
        ("1h", "cache_write_1h"),
        ("5m", "cache_write_5m"),
        ("cache.*(creation|write)", "cache_write"),
        ("cache", "cache_read"),
        ("reasoning|thought|thinking", "reasoning"),
        ("^(?=.*audio).*(output|completion|candidates|response)", "audio_output"),
        ("audio", "audio_input"),
    )
]
# Names come from anyone, and are cached.
_MAX_NAME_CHARS = 200
_USAGE_KEYS = ("usage", "usage_metadata", "usageMetadata", "token_usage")


def attribute_tokens(attributes: Mapping[str, Any], *prefixes: str) -> Tokens | None:
    """Read the counts among a span's attributes whose names have one of these prefixes."""
    named = [(name, attributes[name]) for name in attributes if name.startswith(prefixes)]
    return _settled(_counts(named, prefixes)) if named else None


def usage_tokens(value: Any) -> Tokens | None:
    """Read a usage object as a vendor or a framework wrote it."""
    named = dict(_flattened(as_dict(value)))
    names = {_letters(name[:_MAX_NAME_CHARS]) for name in named}
    return _settled(
        _counts(named.items()),
        # These are the names of Anthropic and Bedrock, and then of Gemini.
        cache_apart=not names.isdisjoint(
            ("cachereadinputtokens", "cachecreationinputtokens", "cachewriteinputtokens")
        ),
        thinking_apart=not names.isdisjoint(("thoughtstokencount", "thoughts")),
    )


def response_tokens(response: Any) -> Tokens | None:
    body = as_dict(response)
    return usage_tokens(first(as_dict(body.get("llm_output")) or body, *_USAGE_KEYS))


def lacks_detail(tokens: Tokens | None) -> bool:
    """Few libraries copy out the lifetime of a cache write, though it changes the price."""
    return tokens is None or (tokens.cache_write > 0 and not tokens.cache_write_1h)


def completed(tokens: Tokens | None, response: Any) -> Tokens | None:
    """Fill in what `lacks_detail` found missing, from the vendor's own response."""
    reported = response_tokens(response)
    if tokens is None or reported is None:
        return tokens or reported
    return tokens._replace(cache_write_1h=min(reported.cache_write_1h, tokens.cache_write))


def _flattened(usage: dict[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in usage.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{path}{key}.")
        elif isinstance(value, list):
            # Gemini lists counts by modality, and Bedrock lists cache writes by lifetime.
            for item in map(as_dict, as_list(value)):
                count = first(item, "tokenCount", "token_count", "inputTokens")
                yield f"{path}{key}.{first(item, 'modality', 'ttl', default='text')}", count
        else:
            yield path + key, value


@lru_cache(maxsize=1024)
def _letters(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


@lru_cache(maxsize=1024)
def _meaning(name: str, prefixes: tuple[str, ...]) -> str | None:
    for prefix in prefixes:
        name = name.removeprefix(prefix)
    letters = _letters(name)
    return next((meaning for pattern, meaning in _MEANINGS if pattern.search(letters)), None)


def _counts(named: Iterable[tuple[str, Any]], prefixes: tuple[str, ...] = ()) -> dict[str, int]:
    """A library may write one count under several names, so the largest stands for them all."""
    counts: dict[str, int] = {}
    for name, value in named:
        meaning = _meaning(name[:_MAX_NAME_CHARS], prefixes)
        if meaning and (count := as_count(value)) is not None and count > counts.get(meaning, -1):
            counts[meaning] = count
    return counts


def _settled(
    counts: dict[str, int], cache_apart: bool = False, thinking_apart: bool = False
) -> Tokens | None:
    if "input" not in counts and "output" not in counts:
        return None
    get = counts.get
    if len(counts) == 2 and "input" in counts and "output" in counts:
        return Tokens(counts["input"], counts["output"])
    input_, output = get("input", 0) + get("tool_prompt", 0), get("output", 0)
    read, write_1h, thinking = get("cache_read", 0), get("cache_write_1h", 0), get("reasoning", 0)
    write = max(get("cache_write", 0), get("cache_write_5m", 0) + write_1h)
    cached = read + write
    uncounted = max(get("total", 0) - input_ - output, 0)
    if get("total"):
        cache_apart = uncounted != thinking and uncounted in (cached, cached + thinking)
    if cache_apart or cached > input_:
        input_ += cached
        uncounted = max(uncounted - cached, 0)
    if get("total"):
        # Gemini's thinking is often in the total alone.
        if not thinking and "input" in counts and "output" in counts:
            thinking = uncounted
        thinking_apart = uncounted >= thinking
    if thinking_apart or thinking > output:
        output += thinking
        uncounted = max(uncounted - thinking, 0)
    if "output" in counts:
        input_ += uncounted
    else:
        output += uncounted
    audio = get("audio_input", 0), get("cached_audio", 0), get("audio_output", 0)
    return Tokens(input_, output, read, write, write_1h, thinking, *audio, get("web_searches", 0))
