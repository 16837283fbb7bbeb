"""A refund through an MCP server is traced, and happens neither in replay nor in shadow."""

import json
import os
import subprocess

import pytest

from tests.replay.harness import write
from tests.replay.mcp import apps
from tests.replay.project import ignore_machine_load
from tests.support.cli import invoke, invoke_json
from tests.support.providers import StandIn
from tests.support.server import Server

pytestmark = [pytest.mark.frameworks, pytest.mark.timeout(300)]

TRAFFIC = """
    if __name__ == "__main__":
        if asyncio.iscoroutine(result := run("A-1")):
            asyncio.run(result)
        assert goldtrace.flush()
        os._exit(0)
"""
SUITE = "dataset: refunds\ncandidate: app:run\nevaluators: {golden: {type: equals}}\n"


@pytest.mark.parametrize("app", ["BY_HAND", "AT_START_UP"])
def test_the_ledger_keeps_one_line(app, tmp_path, home):
    files = {"app.py": apps.PRELUDE + getattr(apps, app) + TRAFFIC, "server.py": apps.SERVER}
    folder = write(tmp_path / "project", files | {"goldtrace.yaml": SUITE})
    with Server(home) as server, StandIn(apps.model) as provider:

        def run(*arguments):
            ours = {"GOLDTRACE_URL": server.url, "LEDGER": str(folder / "ledger")}
            env = os.environ | provider.environment() | ours
            command = [apps.programs(1) / "python", *arguments]
            done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        run("app.py")
        server.settle(spans=1)
        [trace] = invoke_json("traces", "list")
        invoke("review", "approve", trace["trace_id"])
        invoke("dataset", "promote", "refunds")
        ignore_machine_load(folder / "goldtrace.yaml")
        replayed = json.loads(run("-m", "goldtrace_cli", "replay", "--repeats", "3", "--json"))
        assert replayed["verdict"] == "pass", replayed["rules"]
        shadowed = run("-m", "goldtrace_cli", "shadow", "--since", "1h", "--once", "--json")
        summary = json.loads(shadowed)
        assert (summary["traces"], summary["flagged"], summary["skipped"]) == (1, 0, [])
    assert (folder / "ledger").read_text() == "A-1 41.5\n"
