"""Hosts, names, proxies and model endpoints, for code that no Python hook can see."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from goldtrace_schemas.errors import GoldtraceError
from tests.replay.harness import opened, output, run_all, statuses
from tests.replay.project import Project, numbered
from tests.replay.sandbox.routes import CURL, attempt
from tests.support.providers import Says, StandIn
from tests.support.server import wait_until


def test_an_allowed_port_is_open_on_its_own_host_only(folder, web):
    port = web.names["port"]
    with (
        socket.create_server(("127.0.0.2", port)) as other,
        opened(folder, allow_hosts=[web.names["address"]]) as executor,
    ):
        assert output(attempt(executor, CURL, words=[web.names["url"]])) == 0
        outcome = attempt(executor, CURL, words=["-m", "5", f"127.0.0.2:{port}"])
        assert f"127.0.0.2:{port}" in outcome.recording.error
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_a_refusal_names_the_host_as_the_program_did_and_the_variable_that_held_it(folder):
    as_if_from_a_file = "words = [os.environ.setdefault('CRM_URL', 'http://crm.invalid:8080/v1')]"
    with opened(folder) as executor:
        outcome = attempt(executor, f"{as_if_from_a_file}; {CURL}")
    assert "`env: {CRM_URL: ...}`" in outcome.recording.error
    assert '`allow_hosts: ["crm.invalid:8080"]`' in outcome.recording.error


def test_only_models_and_allowed_names_reach_the_real_name_server(folder):
    curl = "result = os.system(f'curl -so /dev/null %s.invalid:{port}/curl')"
    model = "import openai; openai.OpenAI(base_url=f'http://llm.invalid:{port}', api_key='k')"
    codes = [curl % "payments", f"{model}.models.list()", curl % "llm", curl % "db.allowed"]
    script = [sys.executable, "-m", "tests.replay.sandbox.private_network", folder, *codes]
    said = subprocess.check_output(["unshare", "-Urmn", *script], cwd=Path(__file__).parents[3])
    (refused, answered, unread, allowed), asked, hits = json.loads(said)
    assert "connection to payments.invalid:" in refused and "connection to llm.invalid:" in unread
    assert (answered, allowed) == ("done", 0)
    assert (asked, hits) == (["db", "llm"], ["/models", "/curl"])


def test_a_model_is_open_to_its_client_and_not_to_a_child(folder):
    code = """
import openai
reply = openai.OpenAI(base_url=url, api_key='k').chat.completions.create(
    model='m', messages=[{'role': 'user', 'content': 'Hi'}])
result = reply.choices[0].message.content
"""
    with StandIn(lambda asked: Says("hello")) as provider, opened(folder) as executor:
        url = provider.environment()["OPENAI_BASE_URL"]
        assert output(attempt(executor, code, url=url)) == "hello"
        assert attempt(executor, CURL, words=[f"{url}/models"]).status == "fault"


def test_a_client_that_is_not_read_may_only_generate(folder, web):
    code = "import urllib.request; urllib.request.urlopen(url + path, b'{}')"
    with opened(folder, env={"OPENAI_BASE_URL": web.names["url"]}) as executor:
        assert output(attempt(executor, code, path="/v1/chat/completions", **web.names)) == "done"
        assert attempt(executor, code, path="/v1/threads/t/messages", **web.names).status == "fault"
    assert web.state() == 1


def test_an_app_may_talk_to_itself(folder):
    code = """
import multiprocessing
server = socket.create_server(('127.0.0.1', 0))
socket.create_connection(server.getsockname())
in_c('connect', socket.SOCK_STREAM, server.getsockname()[1])
with multiprocessing.Manager() as manager, multiprocessing.Pool(1) as pool:
    result = pool.map(abs, manager.list([-1]))
libc.getaddrinfo(b'localhost', b'80', None, ctypes.byref(ctypes.c_void_p()))
"""
    with opened(folder) as executor:
        assert output(attempt(executor, code)) == [1]


def test_asking_the_system_for_ids_and_names_is_no_refusal(folder):
    code = "import pwd, uuid; uuid.uuid1(); uuid.getnode(); pwd.getpwall(); socket.getfqdn()"
    with opened(folder) as executor:
        assert output(attempt(executor, code)) == "done"


def test_a_refusal_in_c_spoils_only_its_own_case(folder, web):
    codes = ["import time; time.sleep(0.2)", "in_c('connect', 1, port)"] * 2
    with opened(folder) as executor:
        outcomes = run_all(executor, [{"code": code, "names": web.names} for code in codes])
    assert statuses(outcomes) == ["ok", "fault"] * 2


def test_a_refusal_between_cases_still_counts_against_the_run(folder, web):
    code = """
import contextlib, threading, time

def later():
    while not os.path.exists('now'):
        time.sleep(0.01)
    with contextlib.suppress(OSError):
        socket.create_connection(('127.0.0.1', port))

threading.Thread(target=later, daemon=True).start()
"""
    with opened(folder) as executor:
        outcome = attempt(executor, code, **web.names)
        (folder / "now").touch()
        wait_until(lambda: executor.description.refused)
        assert web.names["address"] in executor.description.refused[0]
    assert output(outcome) == "done"


def test_a_trial_sees_c_code_and_children_and_is_no_fault(folder, web):
    code = """
from goldtrace_replay.worker.trial import offline
result = []
for step in steps:
    with offline() as effects:
        exec(step)
    result.append([effects.wrote and os.path.basename(effects.wrote), effects.connected])
"""
    steps = [
        "tempfile.NamedTemporaryFile().close()",
        "in_c('connect', 1, port)",
        "subprocess.run(['curl', '-s', url])",
        "sqlite3.connect('a.db').execute('create table t(a)')",
    ]
    address = web.names["address"]
    with opened(folder, allow_hosts=[address], allow_paths=[]) as executor:
        *found, wrote = output(attempt(executor, code, steps=steps, **web.names))
    assert found == [[None, None], [None, address], [None, address]]
    assert wrote[0].startswith("a.db")
    assert web.state() == 0


def test_a_database_on_import_stops_the_run_until_env_points_at_a_scratch_one(
    tmp_path, postgres, monkeypatch
):
    app = """
        import os, psycopg
        db = psycopg.connect(os.environ["DB"], autocommit=True)

        def run(number):
            db.execute("insert into said values('x')")
            return number
    """
    monkeypatch.setenv("DB", postgres.names["dsn"])
    before = postgres.state()
    with pytest.raises(GoldtraceError, match=rf"{postgres.names['address']}.*`env: {{DB: "):
        Project(tmp_path, app, numbered(2), repeats=1).replay()
    assert postgres.state() == before

    monkeypatch.setenv("SCRATCH", postgres.names["folder"])
    env = {"DB": f"host=$SCRATCH port={postgres.names['port']} user=postgres"}
    settings = {"env": env, "allow_hosts": [f"{postgres.names['folder']}/*"], "repeats": 1}
    run = Project(tmp_path, app, numbered(2), **settings).replay()
    assert "user=postgres" not in run.model_dump_json()
    assert postgres.state() != before
