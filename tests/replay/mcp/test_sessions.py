"""The real clients are recorded against a real server, and replayed by the command without it."""

import json
import subprocess
from contextlib import nullcontext

import pytest
import yaml

from tests.replay.harness import write
from tests.replay.mcp import apps
from tests.support.providers import StandIn

pytestmark = pytest.mark.frameworks


class Shop:
    def __init__(self, folder, monkeypatch):
        self.folder, self.setenv = folder, monkeypatch.setenv
        self.setenv("LEDGER", str(folder / "ledger"))

    def record(self, version, app, transport=None):
        self.version = version
        write(self.folder, {"server.py": apps.SERVER, "app.py": apps.PRELUDE + app})
        with apps.serving(version, self.folder, transport) if transport else nullcontext("") as url:
            self.setenv("MCP_URL", url)
            case = apps.recorded_case(version, self.folder)
        (self.folder / "cases.jsonl").write_text(case.model_dump_json() + "\n")
        return case.recorded

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def marks(self):
        return {path.name: path.read_text() for path in self.folder.glob("ledger*")}

    def replay(self, code, **more):
        """The ledger is open to the app, so that only Goldtrace's answers can keep it as it is."""
        suite = {"dataset": "cases.jsonl", "candidate": "app:run", "allow_paths": ["."]}
        suite |= {"evaluators": {"golden": {"type": "equals"}}, "repeats": 1} | more
        (self.folder / "goldtrace.yaml").write_text(yaml.safe_dump(suite))
        command = [apps.programs(self.version) / "goldtrace", "replay"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return " ".join((done.stdout + done.stderr).split())


@pytest.fixture
def shop(tmp_path, monkeypatch):
    with StandIn(apps.model) as provider:
        for name, value in (provider.environment() | {"LANGSMITH_TRACING": "false"}).items():
            monkeypatch.setenv(name, value)
        yield Shop(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("version", "app", "transport"),
    [
        (1, "EVERYTHING", None),
        (1, "EVERYTHING", "streamable-http"),
        (1, "EVERYTHING", "sse"),
        (2, "EVERYTHING", None),
        (1, "AT_START_UP", None),
        (2, "AT_START_UP", "streamable-http"),
        (2, "CLIENT", "streamable-http"),
        (1, "BY_HAND", None),
        (1, "LANGCHAIN", None),
        (1, "AGENTS", "streamable-http"),
        (2, "AGENTS", None),
    ],
)
def test_an_unchanged_app_passes_with_no_server(shop, version, app, transport):
    recorded = shop.record(version, getattr(apps, app), transport)
    before = shop.marks()
    assert before["ledger"] == "A-1 41.5\n"
    assert {call.name for call in recorded.tool_calls if call.writes} - {"receipt"} == {"refund"}
    if transport:  # CI seldom has production's address.
        shop.setenv("MCP_URL", f"http://localhost:9/{'sse' if transport == 'sse' else 'mcp'}")
    shop.replay(0)
    assert shop.marks() == before


@pytest.mark.parametrize("version", [1, 2])
def test_another_write_blocks_and_does_not_run(shop, version):
    shop.record(version, apps.EVERYTHING)
    before = shop.marks()
    shop.edit("app.py", "41.5", "4150")
    assert "amount 4150, approved 41.5" in shop.replay(1, evaluators={"any": {"type": "json"}})
    assert shop.marks() == before


def test_two_servers_of_one_name_keep_their_own_results(shop):
    assert shop.record(1, apps.TWO_SERVERS).output == {"regions": ["eu", "us"]}
    shop.replay(0)
    shop.edit("app.py", "in (eu, us)", "in (us, eu)")
    shop.replay(1)


def test_the_suite_can_make_a_read_live_while_a_write_is_still_answered(shop):
    shop.record(1, apps.EVERYTHING)
    assert "writes: false" in shop.replay(3, tools={"receipt": "live"})
    shop.edit("server.py", "Here it is.", "There it is.")
    assert "has changed since the baseline" in shop.replay(3)
    shop.replay(1, tools={"receipt": {"policy": "live", "writes": False}})
    assert shop.marks()["ledger"] == "A-1 41.5\n"


def test_a_case_written_by_hand_lists_the_tools_of_the_real_server(shop):
    shop.record(1, apps.BY_HAND)
    calls = [{"name": "lookup", "result": {}}, {"name": "refund", "result": "ok", "writes": True}]
    case = {"input": "A-1", "expected": "Done: ok", "recorded": {"tool_calls": calls}}
    (shop.folder / "cases.jsonl").write_text(json.dumps(case))
    assert "write `refund: recorded`" in shop.replay(2)
    shop.replay(0, tools={"refund": "recorded"})
    assert shop.marks()["ledger"] == "A-1 41.5\n"
    assert shop.marks()["ledger.starts"].count("started") > 1


def test_a_trace_holds_no_credential_of_a_servers(shop):
    app = apps.EVERYTHING.replace("session()", "session('postgres://app:hunter2@db/x')")
    servers = shop.record(1, app).mcp_servers
    assert [server.name for server in servers] == ["payments"]
    assert "hunter2" not in servers[0].model_dump_json()
