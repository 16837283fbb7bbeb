"""A real MCP server, real clients of it, and a production run that records them."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager

from goldtrace_schemas.case import Case
from goldtrace_schemas.span import Span
from goldtrace_traces.reading import read_trace
from tests.support.environments import environment
from tests.support.providers import Call, Says
from tests.support.requirements import free_port

VERSIONS = {
    1: (
        *("mcp==1.30.0", "openai-agents==0.30.0", "langchain-mcp-adapters==0.3.2"),
        *("langchain==1.7.1", "langchain-openai==1.8.11"),
    ),
    2: ("mcp==2.4.1", "openai-agents==0.30.0"),
}

# It notes its start and each refund in LEDGER, which stands for a production database.
SERVER = """
    import os, sys
    try:
        from mcp.server.mcpserver import Image, MCPServer as Server
    except ImportError:
        from mcp.server.fastmcp import FastMCP as Server, Image
    from mcp.types import ToolAnnotations

    region, ledger, *port = sys.argv[1:]
    open(ledger + ".starts", "a").write("started\\n")
    server = Server("payments", instructions="Be careful.", log_level="ERROR")
    reads = ToolAnnotations(readOnlyHint=True)

    @server.tool()
    def refund(order: str, amount: float) -> str:
        open(ledger, "a").write(f"{order} {amount}\\n")
        return f"refunded {amount}"

    @server.tool(annotations=reads)
    def lookup(order: str) -> dict[str, str]:
        if order == "none":
            raise ValueError("no such order")
        return {"order": order, "region": region}

    @server.tool()
    def receipt(order: str):
        return ["Here it is.", Image(data=b"pixels", format="png")]

    @server.resource("policy://{topic}")
    def policy(topic: str) -> str:
        return f"The policy on {topic}."

    @server.prompt()
    def greeting(name: str) -> str:
        return f"Greet {name}."

    if not port:
        server.run()
    elif hasattr(server.settings, "port"):
        server.settings.port = int(port[0])
        server.run(port[1])
    else:
        server.run(port[1], port=int(port[0]))
"""

PRELUDE = """
    import asyncio, json, os, sys
    from contextlib import AsyncExitStack, asynccontextmanager
    from mcp import ClientSession, StdioServerParameters, stdio_client
    from mcp.client.sse import sse_client
    from mcp.client.streamable_http import streamable_http_client
    import goldtrace

    goldtrace.init()
    URL = os.environ.get("MCP_URL")

    def command(region="eu"):
        return {"command": sys.executable, "args": ["server.py", region, os.environ["LEDGER"]]}

    @asynccontextmanager
    async def session(region="eu"):
        if URL:
            transport = (sse_client if URL.endswith("sse") else streamable_http_client)(URL)
        else:
            transport = stdio_client(StdioServerParameters(**command(region)))
        async with transport as streams, ClientSession(*streams[:2]) as opened:
            opened.hello = await opened.initialize()
            yield opened

    def plain(result):
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)
"""

EVERYTHING = """
    @goldtrace.workflow
    async def run(order):
        async with session() as s:
            said = [s.hello, await s.call_tool("lookup", {"order": order}), await s.list_tools()]
            said += [await s.call_tool("lookup", {"order": "none"})]
            said += [await s.call_tool("receipt", {"order": order})]
            said += [await s.call_tool("refund", {"order": order, "amount": 41.5})]
            said += [await s.read_resource("policy://refunds"), await s.list_prompts()]
            said += [await s.get_prompt("greeting", {"name": order})]
            try:
                await s.get_prompt("absent")
            except Exception as error:
                said += [error.error]
        return [plain(each) for each in said]
"""

TWO_SERVERS = """
    @goldtrace.workflow
    async def run(order):
        async with session("eu") as eu, session("us") as us:
            said = [await each.call_tool("lookup", {"order": order}) for each in (eu, us)]
        return {"regions": [json.loads(each.content[0].text)["region"] for each in said]}
"""

# The session lives on a thread of its own from the import on, and the prompt is read once.
AT_START_UP = """
    import threading
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()
    threading.Thread(target=loop.run_forever, daemon=True).start()

    def wait(work):
        return asyncio.run_coroutine_threadsafe(work, loop).result()

    s = wait(stack.enter_async_context(session()))
    TOOLS = [tool.name for tool in wait(s.list_tools()).tools]
    PROMPT = wait(s.get_prompt("greeting", {"name": "all"})).messages[0].content.text

    @goldtrace.workflow
    def run(order):
        done = wait(s.call_tool("refund", {"order": order, "amount": 41.5}))
        return {"tools": TOOLS, "prompt": PROMPT, "done": done.content[0].text}
"""

CLIENT = """
    from mcp import Client

    @goldtrace.workflow
    async def run(order):
        async with Client(URL or StdioServerParameters(**command())) as client:
            said = [await client.list_tools(), await client.call_tool("lookup", {"order": order})]
            said += [await client.call_tool("refund", {"order": order, "amount": 41.5})]
            return [client.protocol_version, client.instructions, *map(plain, said)]
"""

LANGCHAIN = """
    from langchain.agents import create_agent
    from langchain_mcp_adapters.client import MultiServerMCPClient

    servers = {"pay": {"transport": "stdio", **command()}}
    tools = asyncio.run(MultiServerMCPClient(servers, tool_name_prefix=True).get_tools())
    agent = create_agent("openai:gpt-4o-mini", tools)

    @goldtrace.workflow
    async def run(order):
        return (await agent.ainvoke({"messages": [("user", order)]}))["messages"][-1].text
"""

AGENTS = """
    from agents import Agent, Runner, set_tracing_disabled
    from agents.mcp import MCPServerStdio, MCPServerStreamableHttp

    set_tracing_disabled(True)

    @goldtrace.workflow
    async def run(order):
        patient = {"client_session_timeout_seconds": 60}
        kind = MCPServerStreamableHttp if URL else MCPServerStdio
        async with kind({"url": URL} if URL else command(), **patient) as server:
            billing = Agent("billing", model="gpt-4o-mini", mcp_servers=[server])
            triage = Agent("triage", model="gpt-4o-mini", handoffs=[billing])
            return (await Runner.run(triage, order)).final_output
"""

# The session opens only after the model has asked, and the tools are never listed first.
BY_HAND = """
    import openai
    TOOLS = [
        {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}
        for name in ("lookup", "refund")
    ]

    @goldtrace.tool
    def lookup(order):
        return {"total": 41.5}

    @goldtrace.workflow
    async def run(order):
        said, create = [{"role": "user", "content": order}], openai.OpenAI().chat.completions.create
        while True:
            reply = create(model="gpt-4o-mini", messages=said, tools=TOOLS).choices[0].message
            if not reply.tool_calls:
                return reply.content
            [call] = reply.tool_calls
            name, arguments = call.function.name, json.loads(call.function.arguments)
            if name == "lookup":
                text = json.dumps(lookup(**arguments))
            else:
                async with session() as s:
                    text = (await s.call_tool(name, arguments)).content[0].text
            result = {"role": "tool", "tool_call_id": call.id, "content": text}
            said += [reply.model_dump(exclude_none=True), result]
"""

_PRODUCTION = """
import asyncio, dataclasses, inspect, json, os, sys
import mcp.client.streamable_http
from goldtrace._capture import capture_locally

spans = []
capture_locally(spans.append)
import app

if inspect.isawaitable(result := app.run("A-1")):
    asyncio.run(result)
print(json.dumps([dataclasses.asdict(span) for span in spans]), flush=True)
os._exit(0)
"""


def model(asked):
    """Hand over if that is offered, look the order up, refund it, and repeat the last result."""
    if hand_offs := [name for name in asked.tools if name.startswith("transfer_to")]:
        return Says(calls=[Call(hand_offs[0], {}, "call_0")])
    done = sum(role == "tool" and "assistant" not in text for role, text in asked.turns)
    if done == 2:
        return f"Done: {asked.last[:40]}"
    wanted, more = [("lookup", {}), ("refund", {"amount": 41.5})][done]
    [name] = [name for name in asked.tools if name.endswith(wanted)]
    return Says(calls=[Call(name, {"order": "A-1", **more}, f"call_{done + 1}")])


def programs(version):
    return environment(*VERSIONS[version])


def recorded_case(version, folder):
    """Run the app as production would, and make a case of its trace."""
    command = [programs(version) / "python", "-c", _PRODUCTION]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    trace = read_trace(Span(**fields) for fields in json.loads(done.stdout))
    assert trace.replayable
    return Case(input=trace.input, expected=trace.output, recorded=trace.recording())


@contextmanager
def serving(version, folder, transport):
    """Run the server over HTTP on loopback, and give its URL."""
    port = free_port()
    words = ["server.py", "eu", os.environ["LEDGER"], str(port), transport]
    with subprocess.Popen([programs(version) / "python", *words], cwd=folder) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/{'sse' if transport == 'sse' else 'mcp'}"
        finally:
            server.kill()
