import os
import shutil
import subprocess
import threading
from pathlib import Path

import httpx2
import pytest
from pydantic import ValidationError

from goldtrace_schemas.errors import GoldtraceError
from tests.replay.harness import call, case, opened, output, run_all, run_one, statuses
from tests.support.cli import invoke_json
from tests.support.model_server import ModelServer, RawReply
from tests.support.requirements import free_port, missing

EXAMPLE = Path(__file__).parents[3] / "examples" / "http_candidate"


def replay_against(reply, folder, **settings):
    script = reply if callable(reply) else lambda _: reply
    with ModelServer(script) as server, opened(folder, {"url": server.base_url}, **settings) as run:
        return run_one(run, "in")


def test_a_reply_may_add_usage_tools_and_context(tmp_path):
    body = {
        "output": {"label": "a"},
        "model": "gpt-4o-mini",
        "usage": {"input_tokens": 100, "output_tokens": 5},
        "tool_calls": [{"name": "save", "arguments": {"a": 1}}],
        "context": ["text", {"id": "d", "content": "more"}],
        "request_id": "not ours",
    }
    outcome = replay_against(RawReply(200, body), tmp_path)
    assert output(outcome) == {"label": "a"}
    assert outcome.recording.cost_usd > 0
    assert outcome.recording.tool_calls[0].arguments == {"a": 1}
    assert [each.content for each in outcome.recording.retrievals[0].documents] == ["text", "more"]


@pytest.mark.parametrize(("body", "expected"), [({"label": "a"}, {"label": "a"}), (b"hi", "hi")])
def test_a_bare_reply_is_the_output_at_an_unknown_cost(tmp_path, body, expected):
    outcome = replay_against(RawReply(200, body), tmp_path)
    assert output(outcome) == expected
    assert outcome.recording.cost_usd is None


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (RawReply(500), "error"),
        (RawReply(200, {"output": None, "error": "out of stock"}), "error"),
        (RawReply(200, {"output": 1, "error": None}), "ok"),
        (RawReply(503), "fault"),
        (RawReply(302), "fault"),
        (RawReply(429, headers={"Retry-After": "0"}), "fault"),
        (RawReply(200, {"output": 1, "usage": "lots"}), "fault"),
        (RawReply(200, {"output": 1, "usage": {"prompt_tokens": 5}}), "fault"),
    ],
)
def test_a_failure_is_the_workflows_or_nobodys(tmp_path, reply, status):
    assert replay_against(reply, tmp_path).status == status


def test_a_429_is_retried(tmp_path):
    replies = [RawReply(429, headers={"Retry-After": "0"}), RawReply(200, {"output": 1})]
    assert output(replay_against(lambda _: replies.pop(0), tmp_path)) == 1


def test_a_slow_endpoint_times_out_and_an_absent_one_is_a_fault(tmp_path):
    release = threading.Event()
    outcome = replay_against(lambda _: release.wait(60) and "late", tmp_path, timeout=0.1)
    release.set()
    assert outcome.status == "timeout"
    with opened(tmp_path, {"url": f"http://127.0.0.1:{free_port()}"}) as executor:
        assert run_one(executor, "in").status == "fault"


def test_recorded_tools_need_the_suite_to_say_that_they_are_handled(tmp_path):
    with_tool = case("in", call("save"))
    with ModelServer(lambda _: "") as server:
        spec = {"url": server.base_url}
        with (
            pytest.raises(GoldtraceError, match="handles_own_tools: true"),
            opened(tmp_path, spec, [with_tool]),
        ):
            pass
        with opened(tmp_path, spec) as executor:
            assert statuses(run_all(executor, [with_tool])) == ["fault"]
    assert server.requests == []


def test_a_secret_comes_from_the_environment_and_is_never_kept(tmp_path, monkeypatch):
    with ModelServer(lambda _: RawReply(401, b"bad token s3cret")) as server:
        spec = {"url": server.base_url, "headers_env": {"Authorization": "APP_TOKEN"}}
        with pytest.raises(GoldtraceError, match="APP_TOKEN"), opened(tmp_path, spec):
            pass
        monkeypatch.setenv("APP_TOKEN", "Bearer s3cret")
        with opened(tmp_path, spec) as executor:
            assert run_one(executor, "in").recording.error.endswith("bad token ***")
    with pytest.raises(ValidationError, match="never the key itself"):
        opened(tmp_path, spec | {"headers_env": {"Authorization": "Bearer s3cret"}})


@pytest.fixture
def node_url():
    if not shutil.which("node"):
        missing("node is not installed")
    command, env = ["node", EXAMPLE / "server.mjs"], os.environ | {"PORT": "0"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as node:
        yield node.stdout.readline().strip()
        node.kill()


def test_the_node_example_passes_its_gate_and_writes_nothing(node_url, tmp_path):
    suite = shutil.copytree(EXAMPLE, tmp_path / "example") / "goldtrace.yaml"
    suite.write_text(suite.read_text().replace("http://127.0.0.1:8787", node_url))
    result = invoke_json("replay", "--suite", suite)
    assert [each["status"] for each in result["cases"]] == ["pass"] * 3
    with opened(tmp_path, {"url": node_url}) as executor:
        assert run_one(executor, "Where is order #5?").status == "diverged"
    with httpx2.Client(trust_env=False) as client:
        assert client.get(node_url).json() == {"tickets": []}
        client.post(node_url, json={"input": "refund"})
        assert client.get(node_url).json() == {"tickets": ["refund"]}
