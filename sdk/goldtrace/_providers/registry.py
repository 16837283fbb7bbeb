"""The vendors that Goldtrace knows, and which of their APIs a request is for."""

import functools
import importlib

from goldtrace._providers.provider import Api, Provider, Request

# A path is tried against these modules' APIs in this order.
_MODULES = ("openai", "anthropic", "google", "bedrock", "litellm", "others")


@functools.cache
def providers() -> list[Provider]:
    return [importlib.import_module(f"{__package__}.{name}").PROVIDER for name in _MODULES]


@functools.lru_cache(maxsize=512)
def _apis_at(path: str) -> list[type[Api]]:
    return [api for provider in providers() for api in provider.apis if api.path.search(path)]


def api_of(request: Request) -> Api | None:
    """Return a reader for this request, or None if it asks no model for anything."""
    if request.method != "POST":
        return None
    return next((api(request) for api in _apis_at(request.path) if api.accepts(request)), None)
