"""Real frameworks keep the history. Each app is traced, reviewed, promoted and replayed."""

import json
import os
import subprocess
import textwrap

import pytest

from tests.replay.project import Project
from tests.support.cli import invoke, invoke_json
from tests.support.environments import environment
from tests.support.providers import Call, Says, StandIn
from tests.support.server import Server, wait_until

pytestmark = [pytest.mark.frameworks, pytest.mark.timeout(600)]

REQUIREMENTS = [
    "langchain==1.5.0",
    "langchain-openai==1.7.4",
    "langgraph==1.2.22",
    "langgraph-checkpoint-sqlite==3.1.2",
    "openai-agents==0.24.0",
]
TOOLS = """
    import asyncio, inspect, itertools, os, sqlite3, goldtrace

    stock = itertools.count(100)

    @goldtrace.tool
    def in_stock(item: str) -> int:
        '''Say how many are left.'''
        assert not os.environ.get("GOLDTRACE_REPLAY")
        return next(stock)

    def remembered(thread_id, message):
        return thread_id + message if os.environ.get("FORGETFUL") else thread_id
"""
LANGGRAPH = """
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.checkpoint.sqlite import SqliteSaver

    agent = create_agent(ChatOpenAI(model="gpt-4o-mini"), [in_stock], checkpointer=STORE)

    @goldtrace.workflow
    def chat(thread_id: str, message: str):
        goldtrace.annotate(conversation=thread_id)
        config = {"configurable": {"thread_id": remembered(thread_id, message)}}
        return agent.invoke({"messages": [("user", message)]}, config)["messages"][-1].content
"""
AGENTS = """
    from agents import Agent, Runner, SQLiteSession, function_tool, set_tracing_disabled

    set_tracing_disabled(True)
    agent, sessions = Agent("shop", model="gpt-4o-mini", tools=[function_tool(in_stock)]), {}

    @goldtrace.workflow
    async def chat(thread_id: str, message: str):
        goldtrace.annotate(conversation=thread_id)
        key = remembered(thread_id, message)
        session = sessions.setdefault(key, SQLiteSession(key, STORE))
        return (await Runner.run(agent, message, session=session)).final_output
"""
TRAFFIC = """
    async def traffic():
        for thread_id in ("kettle", "toaster", "lamp"):
            for message in (thread_id, "yes", "yes"):
                reply = chat(f"t-{thread_id}", message)
                await reply if inspect.isawaitable(reply) else None

    if __name__ == "__main__":
        goldtrace.init()
        asyncio.run(traffic())
        assert goldtrace.flush()
"""
APPS = {
    "langgraph in memory": LANGGRAPH.replace("STORE", "InMemorySaver()"),
    "langgraph in a file": LANGGRAPH.replace(
        "STORE", "SqliteSaver(sqlite3.connect('history.db', check_same_thread=False))"
    ),
    "agents in memory": AGENTS.replace("STORE", "':memory:'"),
    "agents in a file": AGENTS.replace("STORE", "'history.db'"),
}


def shop(asked):
    """Every answer depends on the whole history, and on this turn's tool result."""
    said = [text for role, text in asked.turns if role == "user"]
    if asked.turns[-1][0] != "tool":
        return Says(calls=[Call("in_stock", {"item": "stock"})])
    return f"{asked.last} left, after {' / '.join(said)}"


@pytest.mark.parametrize("app", APPS)
def test_an_app_that_keeps_its_history_passes_until_it_forgets(app, tmp_path, home):
    python = environment(*REQUIREMENTS) / "python"
    (folder := tmp_path / "project").mkdir()
    (folder / "app.py").write_text("".join(map(textwrap.dedent, (TOOLS, APPS[app], TRAFFIC))))
    (folder / "goldtrace.yaml").write_text(
        "dataset: chats\ncandidate: app:chat\nrepeats: 2\nevaluators: {golden: {type: equals}}"
    )
    with Server(home) as server, StandIn(shop) as provider:

        def run(*arguments, **more):
            ours = {"GOLDTRACE_URL": server.url, "LANGSMITH_TRACING": "false"}
            env = os.environ | provider.environment() | ours | more
            command = [python, *arguments]
            return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)

        served = run("app.py")
        assert served.returncode == 0, served.stderr
        wait_until(lambda: len(invoke_json("traces", "list")) == 9)
        newest_first = [trace["trace_id"] for trace in invoke_json("traces", "list")]
        invoke("review", "approve", *newest_first[:-2])  # The first two turns stay unreviewed.
        assert invoke_json("dataset", "promote", "chats")["cases"] == 7
        histories = {path: path.read_bytes() for path in folder.glob("history.db")}

        provider.asked.clear()
        replay = ("-m", "goldtrace_cli", "replay", "--json")
        unchanged = run(*replay)
        assert unchanged.returncode == 0, unchanged.stdout + unchanged.stderr
        assert {case["status"] for case in json.loads(unchanged.stdout)["cases"]} == {"pass"}
        if not histories:  # Once an app changes a file, the attempts in flight start again.
            assert len(provider.asked) == 2 * 9 * 2  # repeats, turns, and model calls in a turn

        assert json.loads(run(*replay, FORGETFUL="1").stdout)["verdict"] == "block"
        assert {path: path.read_bytes() for path in histories} == histories


STREAMING = """
    from agents import Agent, Runner, set_tracing_disabled
    from langchain_openai import ChatOpenAI

    set_tracing_disabled(True)

    def stream(framework):
        return ChatOpenAI(model="gpt-4o").stream("Hi") if framework == "langchain" else events()

    async def events():
        async for event in Runner.run_streamed(Agent("a", model="gpt-4o"), "Hi").stream_events():
            yield event
"""


def test_the_frameworks_streams_are_text(tmp_path):
    text = "Your order has shipped."
    cases = [{"input": each, "expected": text} for each in ("langchain", "agents")]
    project = Project(tmp_path, STREAMING, cases, candidate="app:stream", repeats=1)
    with StandIn(lambda _: text) as provider:
        done = subprocess.run(
            [environment(*REQUIREMENTS) / "python", "-m", "goldtrace_cli", "replay", "--json"],
            cwd=project.folder,
            env=os.environ | provider.environment() | {"LANGSMITH_TRACING": "false"},
            capture_output=True,
            text=True,
        )
    assert [case["status"] for case in json.loads(done.stdout)["cases"]] == ["pass"] * 2, (
        done.stdout
    )
