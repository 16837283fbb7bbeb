"""What each MCP server has said of itself, and which servers go with a trace."""

import threading
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from goldtrace import _spans
from goldtrace._mcp.addresses import Address
from goldtrace._values import json_text
from goldtrace_schemas import attributes as names
from goldtrace_schemas import mcp

Json = dict[str, Any]
Send = Callable[[], Awaitable[Json]]

_MOST_SERVERS = 32
_MOST_CHARACTERS = 2_000_000  # of one server's replies


class Connection:
    """One session's server."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.is_real = True  # False in a replay that has not started or reached the server
        self.made_up: set[str] = set()  # tools whose last result was a stub or written by hand
        # Frameworks list the tools in one session and call them in another.
        known = _known.get(address.key) if address.parts else None
        self.replies: dict[str, Json] = dict(known.replies) if known else {}
        self._text: str | None = None

    @property
    def name(self) -> str:
        return mcp.server_name(self.replies)

    @property
    def key(self) -> str:
        return self.address.key if self.address.parts else self.name

    def keep(self, request: str, reply: Json) -> None:
        replies = self.replies | {request: reply}
        if len(json_text(replies)) > _MOST_CHARACTERS:
            _spans.warn_once("An MCP server's listings are too large for Goldtrace to record.")
            return
        self.replies, self._text = replies, None
        with _lock:
            _known.pop(self.key, None)
            _known[self.key] = self
            if _spans.workflows_started == 0:
                _from_start_up.add(self.key)
            if len(_known) > _MOST_SERVERS:
                oldest = min(_known, key=lambda key: key in _from_start_up)
                del _known[oldest]
                _from_start_up.discard(oldest)

    def note_use(self) -> None:
        if span := _spans.current.get():
            span.root.notes[self.key] = self

    def text(self) -> str:
        if self._text is None:
            address = self.address
            where = {"transport": address.transport, "address": address.parts}
            self._text = json_text({"key": self.key, **where, "replies": self.replies})
        return self._text


class StandIn(Protocol):
    """A replay worker's hold on MCP sessions."""

    def opens(self, connection: Connection) -> bool:
        """Say whether the real server is to be started or reached. May raise."""

    async def request(self, connection: Connection, method: str, params: Json, send: Send) -> Json:
        """Give the reply to a request. `send` asks the real server."""


stand_in: StandIn | None = None

_lock = threading.Lock()
_known: dict[str, Connection] = {}  # by key, the latest last
_from_start_up: set[str] = set()


def describe_on(root: _spans.OpenSpan) -> None:
    """A request may never speak to a server whose tools the app listed earlier, and kept."""
    if stand_in or not (_known or root.notes) or root.attributes.get(names.KIND) != "workflow":
        return
    with _lock:
        latest = {each.name: each for each in _known.values()}
        chosen = {key: _known[key] for key in _from_start_up}
    used = {each.key: each for each in list(root.notes.values())}
    named = {each.name for each in (*chosen.values(), *used.values())}
    chosen |= {each.key: each for name, each in latest.items() if name not in named} | used
    texts = (chosen[key].text() for key in sorted(chosen))
    root.attributes[names.MCP_SERVERS] = f"[{','.join(texts)}]"
