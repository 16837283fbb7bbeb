"""The whole product on Kafka and a ClickHouse server, with each role in its own process."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.otlp_load import TraceFactory
from tests.operations.deployment import role, started
from tests.operations.load import batch, post
from tests.support.cli import invoke, invoke_json, run
from tests.support.clickhouse_front import fresh_database

pytestmark = pytest.mark.kafka

APP = """
import pathlib
import goldtrace

@goldtrace.tool(writes=True)
def update_crm(label: str) -> str:
    with pathlib.Path(__file__).with_name("crm.txt").open("a") as crm:
        crm.write(label + "\\n")
    return "saved"

@goldtrace.workflow(name="lead")
def qualify(message: str) -> dict:
    label = "Support request" if "password" in message else "Warm lead"
    update_crm(label)
    return {"label": label}

def broken(message: str) -> dict:
    update_crm("Cold lead")
    return {"label": "Cold lead"}

if __name__ == "__main__":
    goldtrace.init()
    for number in range(10):
        qualify(f"I lost password {number}")
        qualify(f"A quote for {number} seats")
    goldtrace.flush()
"""
SUITE = """
dataset: leads@1
candidate: app:qualify
evaluators:
  golden: {type: equals, path: label}
gate:
  golden: {min: 90%}
"""


@pytest.fixture(scope="module")
def servers(request, broker, tmp_path_factory):
    with fresh_database(request) as clickhouse:
        folder, settings = tmp_path_factory.mktemp("homes"), broker.fresh_settings() | clickhouse
        roles = ("receiver", "projector", "api", "api")
        with started(*(role(name, folder, settings) for name in roles)) as running:
            yield running


def test_from_trace_to_verdict(servers, tmp_path, monkeypatch):
    receiver, _, one_api, other_api = servers
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "goldtrace.yaml").write_text(SUITE)
    monkeypatch.setenv("GOLDTRACE_URL", receiver.url)
    subprocess.run([sys.executable, "app.py"], cwd=tmp_path, check=True)
    one_api.settle(spans=40)

    monkeypatch.setenv("GOLDTRACE_URL", one_api.url)
    traces = invoke_json("traces", "list", "--workflow", "lead")
    assert invoke("review", "approve", *(trace["trace_id"] for trace in traces)).exit_code == 0
    monkeypatch.setenv("GOLDTRACE_URL", other_api.url)
    assert invoke_json("dataset", "promote", "leads", "--workflow", "lead")["cases"] == 20

    monkeypatch.setenv("GOLDTRACE_URL", one_api.url)
    good = run("replay", cwd=tmp_path)
    bad = run("replay", "--candidate", "app:broken", cwd=tmp_path)
    assert (good.returncode, "PASS" in good.stdout) == (0, True), good
    assert (bad.returncode, "BLOCK" in bad.stdout) == (1, True), bad
    assert len((tmp_path / "crm.txt").read_text().splitlines()) == 20
    assert len(other_api.api.get("/runs")["runs"]) == 2

    report = invoke_json("doctor")
    assert {check["status"] for check in report["checks"]} == {"ok"}
    assert "Kafka at 127.0.0.1" in str(report)
    assert "p%40ss" not in str(report)


def test_promotions_at_once_never_give_one_version_two_contents(servers):
    receiver, _, *apis = servers
    rounds = 6
    bodies, traces = batch(TraceFactory(1, None), traces=2 * rounds)
    post(receiver.http, bodies)
    apis[0].settle()
    together = threading.Barrier(2)

    def promote(side):
        """Each side asks for its own traces, so rival versions differ in content."""
        api, tag, made = apis[side].api, f"side-{side}", []
        for trace_id in list(traces)[side::2]:
            review = {"trace_ids": [trace_id], "verdict": "approved", "reviewer": "test"}
            api.post("/reviews", review | {"tags": [tag]})
            together.wait(timeout=60)
            made.append(api.post("/datasets/race/promote", {"workflows": ["*"], "tag": tag}))
        return made

    with ThreadPoolExecutor(2) as pool:
        replies = [reply for made in pool.map(promote, (0, 1)) for reply in made]
    promised = sorted((reply["version"], reply["hash"]) for reply in replies)
    assert [version for version, _ in promised] == list(range(1, 2 * rounds + 1))
    for server in apis:
        held = server.api.get("/datasets/race/versions")["versions"]
        assert sorted((version["version"], version["hash"]) for version in held) == promised
