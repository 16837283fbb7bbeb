"""Keep replay from changing what production has stored at a model provider.

A request may generate, embed and read. It may make something new, such as a file or a
conversation, and then change or delete that. Anything else is refused, also if it is unknown.
"""

import functools
import json
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from goldtrace_replay.sandbox.hosts import Endpoint, endpoint_of, is_among
from goldtrace_replay.worker.sdk import Api, Reply, Request, registry

_READING_METHODS = ("GET", "HEAD", "OPTIONS")

# The suite's `allow_hosts`. A remote tool at one of them is as allowed as the app's own request.
allowed_hosts: list[Endpoint] = []

# The ids of what this process has made. None of it is production's.
_made: set[str] = set()


def objection(request: Request, api: Api | None) -> str | None:
    """Say why the request must not be sent, if it must not."""
    if request.method in _READING_METHODS or (api is None and _only_reads(request)):
        return None
    # A gateway's own prefix may hold a word such as "files", so a model's API is not judged by it.
    if api is None or api.name == "other":
        is_at_store, target = _target(request)
        if target and target not in _made:
            return _not_ours(target)
        if not (api or (is_at_store and (target or request.method == "POST"))):
            return (
                f"Replay refused {request.method} {request.path} at {request.address}, which may "
                "change what the provider stores. Mark the code with @goldtrace.tool(writes=True)."
            )
    try:
        return _objection_to_body(api) if api else None
    except (AttributeError, LookupError, TypeError):
        return None  # The provider refuses a request of that shape too.


def _objection_to_body(api: Api) -> str | None:
    for target in api.changes():
        if target not in _made:
            return _not_ours(target)
    for server in api.remote_tools():
        if not _is_allowed(server):
            host = _host_of(server)
            fix = (
                f', or add `allow_hosts: ["{host[0]}"]` if it is a scratch service' if host else ""
            )
            return (
                f"Replay refused a model request that lets the provider run tools at "
                f"{host[0] if host else server}, where replay cannot stop a write. "
                f"Offer only its read-only tools, or call it from the app{fix}."
            )
    return None


def _not_ours(target: str) -> str:
    return (
        f"Replay refused a request that would change `{target}`, which is stored at the provider "
        "and which this attempt did not create. Have the workflow create its own or send the "
        "history itself, or mark the code with @goldtrace.tool(writes=True)."
    )


def is_at_store(request: Request) -> bool:
    return _target(request)[0]


def _target(request: Request) -> tuple[bool, str | None]:
    """Say whether the path leads into a store, and give the id of the thing that it names there."""
    segments = [unquote(segment).partition(":")[0] for segment in request.path.split("/")]
    for at, segment in enumerate(segments):
        if segment in _stores():
            target = segments[at + 1] if at + 1 < len(segments) else None
            # `/threads/runs` makes a thread and runs it.
            return True, None if target == "runs" else target
    return False, None


@functools.cache
def _stores() -> set[str]:
    return {store for provider in registry.providers() for store in provider.stores}


def _only_reads(request: Request) -> bool:
    return request.method == "POST" and any(
        request.path.endswith(provider.reads) for provider in registry.providers()
    )


def _host_of(server: str) -> Endpoint | None:
    with suppress(ValueError):
        return endpoint_of(server) if "://" in server else None
    return None


def _is_allowed(server: str) -> bool:
    host, port = _host_of(server) or (server, None)
    return is_among(allowed_hosts, [host], port)


def note_reply(request: Request, reply: Reply) -> None:
    """Remember what a POST to a store has made."""
    is_at_store, target = _target(request)
    # Completing an upload makes a file. Any other change answers with what it changed.
    makes = is_at_store and (target is None or request.path.endswith("/complete"))
    if makes and request.method == "POST" and reply.status < 300:
        with suppress(ValueError, AttributeError):
            made = json.loads(reply.content or b"")
            for each in (made, made.get("file") or {}):
                # Google's id ends its `name`, as in `files/abc`. OpenAI's names are only labels.
                _remember(each.get("id") or each.get("name", "").rpartition("/")[2])
                _remember(each.get("thread_id"))


def note_generated(api: Api, reply: dict[str, Any]) -> None:
    """Remember what the provider stored along with a model's reply."""
    with suppress(AttributeError, TypeError):
        for made in api.creates(reply):
            _remember(made)


def _remember(made: Any) -> None:
    if made and isinstance(made, str):
        _made.add(made)
