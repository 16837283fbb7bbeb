import json
import subprocess
import sys

import pytest

from tests.support.cli import invoke, invoke_json
from tests.support.requirements import free_port
from tests.support.server import Server, local

PLAIN_INSTALL = """
import sys
sys.modules.update(dict.fromkeys(["chdb", "clickhouse_connect", "fastapi", "fastavro", "kafka"]))
from goldtrace_cli.main import main
main(["doctor", "--json"])
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def by_name(report):
    return {check["name"]: (check["status"], check["detail"]) for check in report["checks"]}


def failure(name):
    status, detail = by_name(invoke_json("doctor", exit_code=1))[name]
    assert status == "fail"
    return detail


def test_a_new_user_is_told_what_to_do_and_nothing_is_created(home):
    result = invoke("doctor")
    assert result.exit_code == 0
    assert "goldtrace init" in result.stdout
    assert not home.exists()


def test_a_plain_install_has_its_suite_checked(home, tmp_path):
    home.mkdir()
    (tmp_path / "goldtrace.yaml").write_text("dataset: cases.jsonl\ncandidate: app:answer\n")
    (tmp_path / "cases.jsonl").write_text('{"input": "hello"}\n')
    output = subprocess.check_output([sys.executable, "-c", PLAIN_INSTALL])
    checks = by_name(json.loads(output))
    assert "without the server extra" in checks["install"][1]
    assert "cases: 1" in checks["suite"][1]
    assert "log" not in checks


def test_a_mistake_in_the_suite_fails(tmp_path):
    (tmp_path / "goldtrace.yaml").write_text("dataset: gone.jsonl\ncandidate: app:answer\n")
    assert "gone.jsonl" in failure("suite")


def test_a_home_that_is_a_file_fails(home):
    home.write_text("")
    assert "GOLDTRACE_HOME" in failure("home")


@pytest.mark.parametrize("variable", ["GOLDTRACE_URL", "GOLDTRACE_CLICKHOUSE"])
def test_an_address_where_nothing_listens_fails(variable, monkeypatch):
    monkeypatch.setenv(variable, f"http://127.0.0.1:{free_port()}")
    assert variable in failure("server")


def test_one_failing_part_does_not_hide_the_others(home):
    with local(home) as collector:
        assert {status for status, _ in by_name(collector.api.get("/doctor")).values()} == {"ok"}
        collector.services.store.close()
        checks = by_name(collector.api.get("/doctor"))
    assert (checks["log"][0], checks["store"][0], checks["dead letters"][0]) == ("ok", "fail", "ok")


def test_a_key_holder_learns_only_whether_the_server_is_ready(home, tmp_path, monkeypatch):
    with local(home) as collector:
        _, secret = collector.services.keys.create("default", ["write"], "test")
    with Server(home) as server:
        assert "log" in by_name(invoke_json("doctor"))
        invoke_json("backup", "create", "by-the-owner.avro")

        monkeypatch.setenv("GOLDTRACE_HOME", str(tmp_path / "elsewhere"))
        monkeypatch.setenv("GOLDTRACE_URL", server.url)
        assert "key" in failure("server")
        monkeypatch.setenv("GOLDTRACE_API_KEY", secret)
        checks = by_name(invoke_json("doctor"))
        assert (checks["ready"][0], "log" in checks) == ("ok", False)
        assert invoke("backup", "create", "by-a-key.avro").exit_code == 2
    assert not list(home.glob("*backup*"))
