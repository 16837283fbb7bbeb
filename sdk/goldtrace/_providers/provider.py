"""What a vendor's module supplies: a `Provider`, with an `Api` for each way to call a model."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple
from urllib.parse import unquote, urlsplit

import orjson

Json = dict[str, Any]


@lru_cache(maxsize=128)
def _split(url: str) -> tuple[str, str, str]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.netloc.rpartition("@")[2], parts.path.rstrip("/")


def parsed(document: bytes | bytearray | str) -> Any:
    try:
        return orjson.loads(document)
    except ValueError:  # orjson is quicker, but refuses NaN and half a surrogate pair.
        return json.loads(document)


class Request:
    """One HTTP request. `client` names the vendor whose client made it, if a known one did."""

    def __init__(self, method: str, url: str, content: Any, client: str | None = None) -> None:
        self.method = method.upper()
        self.url = url
        self.host, self.address, self.path = _split(url)
        self.content: bytes | str = content if isinstance(content, bytes | str) else b""
        self.client = client

    @cached_property
    def body(self) -> Json:
        """The request's JSON object. It is empty for anything else, such as an upload."""
        try:
            body = parsed(self.content)
        except (ValueError, RecursionError):
            return {}
        return body if isinstance(body, dict) else {}


class Reply(NamedTuple):
    """An HTTP response. `content` is None while the app has yet to read it."""

    status: int
    headers: Mapping[str, str]
    content: bytes | None


class Prompt(NamedTuple):
    """A request's content in the conventions' shape, which `parts.py` helps to build.

    Texts and schemas must be the request's own objects, not copies, or they are stored twice.
    Each tool needs a `name`.
    """

    instructions: list[Json]
    messages: list[Json]
    tools: list[Json]


class Api:
    """Reads one request to one API, and then its reply.

    A method may raise on a shape that it does not expect. The span then says that it could not
    be read, and the app's call goes on.
    """

    name: ClassVar[str] = "other"  # `LlmCall.api`
    operation: ClassVar[str] = "chat"  # `gen_ai.operation.name`
    vendor: ClassVar[str] = "openai"  # `gen_ai.provider.name`, unless the client says otherwise
    # Searched for in the URL's path. A group called `model` names the model.
    path: ClassVar[re.Pattern[str]]
    # The keys of the request that `prompt` reads. The others are the call's settings.
    content_keys: ClassVar[tuple[str, ...]] = ()

    def __init__(self, request: Request) -> None:
        self.request = request
        self.reply: Json = {}  # What a stream has said so far.

    @classmethod
    def accepts(cls, request: Request) -> bool:
        """Tell a model's request from one to some other service with a similar path."""
        return "model" in cls.path.groupindex or "model" in request.body

    def model(self) -> str | None:
        found = self.path.search(self.request.path)
        in_path = found and found.groupdict().get("model")
        return unquote(in_path) if in_path else self.request.body.get("model")

    def is_streamed(self) -> bool:
        return self.request.body.get("stream") is True

    def prompt(self, content: Json) -> Prompt:
        """Read the request's `content_keys`."""
        return Prompt([], [], [])

    def sampling(self, settings: Json) -> Json:
        """Return the part of the settings that holds the temperature and the output's cap."""
        return settings

    def add_event(self, event: Json) -> bool:
        """Take in one event of a stream, and say whether it was the last."""
        return False

    def streamed_reply(self) -> Json:
        """Put the events so far together, as the reply that would have come unstreamed.

        A failure goes under `error`. Usage is left out unless the final count has arrived.
        """
        return self.reply

    def identify(self, reply: Json) -> tuple[str | None, str | None]:
        """Return the reply's id, and the model that answered."""
        return reply.get("id"), reply.get("model")

    def output(self, reply: Json) -> list[Json]:
        """Return the reply's messages in the conventions' shape, each with a `finish_reason`."""
        return []

    def stored_output(self, reply: Json) -> list[Json] | None:
        """Return the reply's own items, if a later request can build on them without them."""
        return None

    def usage(self, reply: Json, headers: Mapping[str, str]) -> Mapping[str, int | None]:
        """Return the fields of `Usage` that the reply gives. Without any, the cost is unknown."""
        return {}

    def changes(self) -> Iterator[str]:
        """Yield the id of each thing stored at the provider that this request would add to."""
        return iter(())

    def creates(self, reply: Json) -> Iterator[str | None]:
        """Yield the id of each thing that the provider stored for this request."""
        yield self.identify(reply)[0]

    def remote_tools(self) -> Iterator[str]:
        """Yield the URL or name of each server whose tools the provider would run, unasked."""
        for tool in self.request.body.get("tools") or ():
            if tool.get("type") in ("mcp", "mcp_server"):
                yield tool.get("server_url") or tool.get("url") or tool.get("name") or "mcp"


@dataclass(frozen=True)
class Provider:
    apis: tuple[type[Api], ...] = ()
    # Called once, to hook the vendor's client with `patching.wrap`. It must import no vendor.
    hook_client: Callable[[], None] = lambda: None
    # The vendor's own addresses, and the variables in which users name another. Replay lets a
    # request for a model through to these, also if no hooked client sent it.
    hosts: tuple[str, ...] = ()
    url_variables: tuple[str, ...] = ()
    # The path's segments under which a POST makes something new, such as "files". What follows
    # one is the id of something stored, which replay may change only if it made it.
    stores: tuple[str, ...] = ()
    # How the paths end of the POSTs that neither generate nor store, such as counting tokens.
    reads: tuple[str, ...] = ()
    # Words of a refusal that blame the account and not the request, each with what it means.
    account_faults: Mapping[str, str] = field(default_factory=dict)
    # Finds the seconds to wait in a refusal's text, for a vendor that sends no Retry-After.
    retry_delay: re.Pattern[str] | None = None


EMPTY_BALANCE = "the account's balance or quota is used up"
