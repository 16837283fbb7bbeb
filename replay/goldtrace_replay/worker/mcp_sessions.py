"""Stand in for MCP servers: open sessions from their recordings, and send calls up the ladder.

A recorded server is neither started nor reached, unless one of its tools is to run for real.
Even then, a tool that writes is answered here.
"""

import functools
import json
from collections.abc import Iterable
from typing import Any, NoReturn

from goldtrace_replay.worker import answers, cases, identity, network, trial
from goldtrace_replay.worker.messages import NEEDS_A_CASE, RecordedServer, WorkerPlan
from goldtrace_replay.worker.sdk import (
    Address,
    Answer,
    Connection,
    Json,
    MarkedFunction,
    Send,
    follow_mcp_clients,
    requests,
    servers,
)
from goldtrace_schemas import mcp

_METHOD_NOT_FOUND = -32601
# Revisions of the protocol since 2026 require these of a reply, and older ones ignore them.
_COMPLETE = {"resultType": "complete"}
_UNCACHED = _COMPLETE | {"ttlMs": 0, "cacheScope": "private"}
_NOBODY = RecordedServer("", "", "", [], {}, set())


def answer_sessions(plan: WorkerPlan) -> None:
    servers.stand_in = _Sessions(plan)
    follow_mcp_clients()


class _Sessions:
    """This is a `servers.StandIn`."""

    def __init__(self, plan: WorkerPlan) -> None:
        self._plan = plan
        self._opened_on_import: dict[str, Address] = {}
        self._names: dict[str, str] = {}  # the recorded server's name, by an address's key

    def opens(self, connection: Connection) -> bool:
        address = connection.address
        found = self._identify(address)
        if found is None:
            return self._may_try(address)
        self._names[address.key] = found.name
        names = [tool["name"] for tool in mcp.listed_tools(found.replies)] + list(mcp.READS)
        source = address.source_hash
        steps = [requests.step_of(name, found.key, found.replies, source) for name in names]
        for step in steps:
            self._admit(step)
        settings = (identity.settings_of(step, self._plan) for step in steps)
        return self._plan.record or any("live" in (each.policy, each.on_miss) for each in settings)

    def _may_try(self, address: Address) -> bool:
        """A server that no recording describes is asked itself, inside the sandbox."""
        if not self._plan.sample_inputs and cases.current.get() is None:
            _refuse(NEEDS_A_CASE)
        if address.transport == "http" and not self._plan.sandbox.allow_hosts:
            _refuse(
                f"No recording describes the MCP server at {address.shown}, or several might. If "
                "it has another address in production, give the app that one with `env`: replay "
                f"will not connect to it. If it is new, add `allow_hosts: [{address.shown}]`, so "
                "that it can list its tools. Those that write still never run."
            )
        return True

    def _identify(self, address: Address) -> RecordedServer | None:
        """Find the recorded server, though its path or host may differ from production's."""
        run = cases.current.get()
        own = run.answers.setdefault("mcp servers", {}) if run else self._opened_on_import
        taken = self._opened_on_import | own
        recorded = {each.key: each for each in self._plan.mcp_servers}
        in_case = {each.key: each for each in run.request.mcp_servers} if run else {}
        found = (recorded | in_case).get(address.key)
        if found is None:
            others = {self._names.get(each.key) for each in taken.values() if each != address}
            free = {
                key: each
                for key, each in (recorded | in_case).items()
                if taken.get(key, address) == address
                and (key in in_case or each.name not in others)
            }
            if found := _nearest(address, list(free.values())):
                found = _nearest(address, _named(found.name, in_case.values())) or found
        if found and taken.get(found.key, address) != address:
            _refuse(
                f"Replay cannot tell which of {taken[found.key].shown} and {address.shown} is the "
                f"recorded MCP server `{found.name}`. Give the app production's addresses with "
                "`env`, or record the cases again."
            )
        if found:
            own[found.key] = address
        return found

    def _recorded(self, connection: Connection) -> RecordedServer:
        """Look again for each request, since a session from start-up serves every case."""
        run, address = cases.current.get(), connection.address
        if run is None or run.over:
            run = next(iter(list(cases.running.values())), None) if cases.one_at_a_time else None
        in_case = run.request.mcp_servers if run else []
        everywhere = [*in_case, *self._plan.mcp_servers]
        found = next((each for each in everywhere if each.key == connection.key), None)
        if found is None and (name := self._names.get(address.key)):
            found = _nearest(address, _named(name, in_case) or _named(name, everywhere))
        if found is None:
            return _NOBODY
        # This case's trace may lack a listing that the app had cached.
        replies: dict[str, Any] = {}
        for each in reversed(everywhere):
            replies |= each.replies if each.key == found.key else {}
        return found._replace(replies=replies)

    async def request(self, connection: Connection, method: str, params: Json, send: Send) -> Json:
        if effects := trial.current.get():
            effects.connected = effects.connected or connection.address.shown
            raise network.RefusedError("An MCP server is not asked while a tool is being tried.")
        if method in mcp.HOUSEKEEPING:
            return await send() if connection.is_real else {}
        server, asked = self._recorded(connection), mcp.request_key(method, params)
        if method in mcp.DESCRIBING and not connection.is_real:
            return _description(server, method, params, asked)
        run = cases.find() if method in mcp.READS else None
        if method in mcp.READS and asked in server.replies:  # Production read it at start-up.
            calls = run.request.calls.get(method, []) if run else []
            if all(call.arguments != mcp.without_metadata(params) for call in calls):
                return _copy(server.replies[asked])
        is_new_read = method in mcp.READS and run is None and connection.is_real
        if method in mcp.DESCRIBING or is_new_read:
            reply = await requests.described(connection, method, params, send)
            for tool in mcp.listed_tools(connection.replies):
                self._register(connection, tool["name"])
            return reply
        name, arguments = requests.as_call(method, params)
        if not connection.is_real:
            send = functools.partial(_not_connected, name)
        as_reply = functools.partial(_as_reply, connection, method, name)
        return await requests.traced(self._register(connection, name), arguments, send, as_reply)

    def _register(self, connection: Connection, name: str) -> MarkedFunction:
        server = self._recorded(connection)
        key = server.key or connection.key
        replies = server.replies | connection.replies
        step = requests.step_of(name, key, replies, connection.address.source_hash)
        self._admit(step)
        return step

    def _admit(self, step: MarkedFunction) -> None:
        tool = identity.settings_of(step, self._plan)
        if "live" in (tool.policy, tool.on_miss) and answers.writes(step, self._plan):
            _refuse(answers.cannot_be_live(step))
        requests.register(step)


def _named(name: str, among: Iterable[RecordedServer]) -> list[RecordedServer]:
    return [each for each in among if each.name == name]


def _nearest(address: Address, among: list[RecordedServer]) -> RecordedServer | None:
    """Give None if no server is like this one, or if two that run side by side are equally so."""
    shared = [
        (len(set(address.parts) & set(each.address)), each)
        for each in among
        if each.transport == address.transport
    ]
    most = max((count for count, _ in shared), default=0)
    best = [each for count, each in shared if count == most]
    # A URL may differ wholly from production's, but a command keeps the name of its program.
    if not best or (address.transport == "stdio" and not most):
        return None
    keys = {each.key for each in best}
    rivals = len({each.name for each in best}) > 1 or any(keys & each.beside for each in best)
    return None if rivals else best[0]


def _description(server: RecordedServer, method: str, params: Json, asked: str) -> Json:
    if asked in server.replies:
        return _copy(server.replies[asked])
    if method == "server/discover":  # The client then falls back to `initialize`.
        raise requests.protocol_error(_METHOD_NOT_FOUND, "Method not found")
    if method == "initialize":
        discovered = server.replies.get("server/discover", {})
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": discovered.get("capabilities", {"tools": {}}),
            "serverInfo": {"name": server.name, "version": ""},
            "instructions": discovered.get("instructions", ""),
        }
    return _UNCACHED | {mcp.LISTINGS[method]: []}


def _as_reply(connection: Connection, method: str, name: str, answer: Answer) -> Json:
    result = answer.result
    if answer.error is not None:
        if isinstance(result, dict) and "code" in result:
            raise requests.protocol_error(result["code"], result["message"], result.get("data"))
        raise answer.error
    fields = result if isinstance(result, dict) else {}
    is_whole = isinstance(fields.get("content"), list) or "resultType" in fields
    if answer.source == "stub" or not is_whole:
        connection.made_up.add(name)
    if is_whole or method != mcp.CALL:
        return _copy(fields)
    # A stub, or a case written by hand, gives only the value.
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    reply = _COMPLETE | {"content": [{"type": "text", "text": text}], "isError": False}
    return reply | {"structuredContent": _copy(fields)} if fields else reply


def _copy(reply: Json) -> Json:
    """The app may change what it is given."""
    copied: Json = json.loads(json.dumps(reply))
    return copied


async def _not_connected(name: str) -> Json:
    _refuse(f"`{name}` cannot run for real, since no recording lists it among its server's tools.")


def _refuse(reason: str) -> NoReturn:
    cases.refuse(reason)
    raise network.RefusedError(reason)
