"""One agent for each real framework, from its own traces to a verdict in the sandbox."""

import json

import pytest
import yaml

from tests.support.frameworks import FRAMEWORKS, parcel_model
from tests.support.providers import StandIn
from tests.support.server import Server

pytestmark = pytest.mark.frameworks

# These differ from another entry only in their spans, which tests/traces has captures of.
SAME_APP = ("adk-first-schema", "adk-openinference", "strands-latest")


@pytest.mark.parametrize("name", [name for name in FRAMEWORKS if name not in SAME_APP])
def test_the_unchanged_agent_passes_without_running_its_tools(name, tmp_path, home):
    framework, folder = FRAMEWORKS[name], tmp_path / "app"
    framework.copy_to(folder)
    with StandIn(parcel_model) as provider, Server(home) as server:
        settings = provider.environment() | {"GOLDTRACE_URL": server.url}

        def run(*words, **changed):
            done = framework.run(folder, settings | changed, *words)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        def goldtrace(command):
            return run("-P", "-m", "goldtrace_cli", *command.split())

        questions = ["Where is PX1?", "Where is PX2?"]
        run("record.py", *questions, STATE="lost", OTEL_EXPORTER_OTLP_ENDPOINT=server.url)
        server.settle(spans=10)
        ids = [trace["trace_id"] for trace in json.loads(goldtrace("traces list --json"))]
        trace = server.api.get(f"/traces/{ids[0]}")
        status, refund = (call["name"] for call in trace["tool_calls"])
        goldtrace(f"review approve {' '.join(ids)}")
        goldtrace("dataset promote parcels")
        suite = {
            "dataset": "parcels",
            "candidate": "app:answer",
            "evaluators": {"golden": {"type": "equals"}},
            "tools": {
                status: {"function": "app:parcel_status"},
                refund: {"function": "app:refund", "writes": True},
            },
            # The stand-in answers at once, so latency would measure only this machine's load.
            "gate": {"golden": {"min": "100%"}, "cost": {"max_increase": "1%"}},
            "repeats": 1,
            "allow_paths": ["ledger"],
        }
        (folder / "goldtrace.yaml").write_text(yaml.safe_dump(suite))
        # STATE is not set now, so only the recording can say that a parcel is lost.
        replayed = json.loads(goldtrace("replay --json"))

    assert len(ids) == 2
    assert trace["cost_usd"] > 0
    assert replayed["verdict"] == "pass", replayed["rules"]
    assert (folder / "ledger").read_text() == "PX1\nPX2\n"
    assert not any(asked.refusal for asked in provider.asked)
