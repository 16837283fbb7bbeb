"""One agent for each real client, from its traces to a verdict, with default settings."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.environments import environment
from tests.support.providers import Call, Says, StandIn, clients
from tests.support.server import Server

APP = """
import os, goldtrace, clients

@goldtrace.tool
def lookup(order: int) -> str:
    return f"Order {order} has shipped."

@goldtrace.workflow
def answer(question: str) -> str:
    return clients.run(os.environ["CLIENT"], question, lookup, os.environ["MODEL"], stream=True)

if __name__ == "__main__":
    goldtrace.init()
    for order in range(3):
        answer(f"Where is order {order}")
    assert goldtrace.flush()
"""
COMPARING = "\nevaluators:\n  golden: {type: equals}\n"


def support_model(asked):
    if not asked.tools:  # The suite that `init` writes may have a judge.
        return '{"reason": "It is the same answer.", "verdict": "pass"}'
    order = int(asked.turns[0][1].split()[-1])
    if asked.turns[-1][0] == "tool":
        return f"Order {order} has shipped."
    return Says("", [Call("lookup", {"order": order})])


@pytest.mark.parametrize(
    "client",
    [
        *(pytest.param(name, marks=pytest.mark.long) for name in ("openai", "anthropic")),
        *(pytest.param(name, marks=pytest.mark.long) for name in ("google", "bedrock")),
        pytest.param("litellm-anthropic", marks=pytest.mark.frameworks),
    ],
)
def test_the_unchanged_agent_passes_and_a_dearer_model_is_blocked(client, tmp_path, home):
    vendor = clients.CLIENTS[client]
    python = (
        environment(*clients.WITH_LITELLM) / "python" if "litellm" in client else sys.executable
    )
    folder = tmp_path / "app"
    folder.mkdir()
    (folder / "app.py").write_text(APP)
    shutil.copy(Path(clients.__file__), folder)
    with StandIn(support_model) as provider, Server(home) as server:
        settings = {"GOLDTRACE_URL": server.url, "CLIENT": client, "MODEL": vendor.model}

        def run(*words, exit_code=0, **changed):
            env = os.environ | provider.environment() | settings | changed
            done = subprocess.run(
                [python, *words], cwd=folder, env=env, capture_output=True, text=True
            )
            assert done.returncode == exit_code, done.stdout + done.stderr
            return done.stdout

        def goldtrace(command, **how):
            return run("-P", "-m", "goldtrace_cli", *command.split(), **how)

        run("app.py")
        server.settle(spans=12)
        traces = json.loads(goldtrace("traces list --json"))
        assert [trace["cost_usd"] > 0 for trace in traces] == [True] * 3
        goldtrace(f"review approve {' '.join(trace['trace_id'] for trace in traces)}")
        goldtrace("dataset promote orders")
        goldtrace("init --candidate app:answer --dataset orders")
        if client == "bedrock":  # No judge can reach Bedrock, so `init` leaves this to the user.
            suite = folder / "goldtrace.yaml"
            suite.write_text(suite.read_text().replace("\nevaluators:\n", COMPARING))
        goldtrace("baseline freeze --repeats 3")
        unchanged = json.loads(goldtrace("replay --repeats 3 --json"))
        dearer = json.loads(
            goldtrace("replay --repeats 3 --json", MODEL=vendor.dearer, exit_code=1)
        )

    # A loaded machine may earn a warning on latency.
    judged = [rule for rule in unchanged["rules"] if rule["kind"] != "latency"]
    assert {rule["verdict"] for rule in judged} == {"pass"}, str(judged)
    assert "cost" in [rule["name"] for rule in judged]
    assert [rule["name"] for rule in dearer["rules"] if rule["verdict"] == "block"] == ["cost"]
