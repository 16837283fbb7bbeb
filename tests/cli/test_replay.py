import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.replay.project import Project, numbered
from tests.support.cli import invoke, invoke_json
from tests.support.model_server import ModelServer, RawReply

APP = """
    import os
    import time
    import urllib.request
    from concurrent.futures import ThreadPoolExecutor
    from contextlib import suppress
    from pathlib import Path
    from queue import Queue
    from threading import Thread

    import goldtrace

    def run(number):
        return number

    def seventeen(number):
        return number if number >= 3 else -1

    def nineteen(number):
        return number if number else -1

    def posts(number):
        try:
            urllib.request.urlopen(os.environ["CRM_URL"], data=b"{}")
        except OSError:
            pass
        return number

    @goldtrace.tool(writes=True)
    def update_crm(number):
        Path(os.environ["CRM_FILE"]).touch()

    def writes_from_a_pool(number):
        with ThreadPoolExecutor() as pool:
            pool.submit(update_crm, number).result()
        return number

    jobs = Queue()

    def work_off_jobs():
        while True:
            with suppress(BaseException):
                update_crm(jobs.get())
            jobs.task_done()

    Thread(target=work_off_jobs, daemon=True).start()

    def writes_through_a_queue(number):
        jobs.put(number)
        jobs.join()
        return number

    def stalls(number):
        while number >= 12 and not os.path.exists(os.environ["CALL_LOG"] + ".go"):
            time.sleep(0.05)
        with open(os.environ["CALL_LOG"], "a") as log:
            log.write(f"{number}\\n")
        return number
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, APP, gate={"golden": {"min": "90%"}})


def test_twenty_of_twenty_passes(project):
    result = invoke("replay", "--html", "out/r.html", "--markdown", "r.md", "--junit", "r.xml")
    assert result.exit_code == 0
    assert "PASS" in result.stdout
    assert "100 calls of the workflow (20 cases × 5 repeats)" in result.stderr
    for report in ("out/r.html", "r.md", "r.xml"):
        assert "golden" in (project.folder / report).read_text()


def test_seventeen_of_twenty_is_blocked(project):
    printed = invoke_json("replay", "--candidate", "app:seventeen", exit_code=1)
    assert (printed["verdict"], printed["rules"][0]["candidate"]) == ("block", 0.85)
    assert [case["id"] for case in printed["cases"] if case["broken"]] == ["c0", "c1", "c2"]
    assert not {"draws", "dataset_cases"} & printed.keys()


def test_freeze_then_fail_on_warn(project, monkeypatch):
    frozen = invoke("baseline", "freeze", "--repeats", 1)
    assert "baseline: baselines/main.json" in frozen.stderr
    monkeypatch.setenv("GOLDTRACE_BASELINE", "baselines/main.json")
    printed = invoke_json("replay", "--candidate", "app:nineteen", "--fail-on", "warn", exit_code=1)
    assert (printed["verdict"], printed["baseline_kind"]) == ("warn", "frozen")


def test_a_gating_judge_that_is_down_exits_3(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    with ModelServer(lambda request: RawReply(500)) as server:
        url = server.base_url
    judge = {"type": "judge", "criterion": "clarity", "model": "gpt-4o-mini", "base_url": url}
    evaluators = {"golden": {"type": "equals"}, "clear": judge}
    Project(project.folder, APP, numbered(3), evaluators=evaluators, repeats=1)
    printed = invoke_json("replay", exit_code=3)
    assert (printed["verdict"], printed["undecided"]) == ("warn", True)
    assert {rule["name"]: rule["checked"] for rule in printed["rules"]} == {
        "golden": True,
        "clear": False,
    }


def test_an_undecorated_post_changes_nothing_and_does_not_pass(project, monkeypatch):
    with ModelServer(lambda request: "saved") as crm:
        monkeypatch.setenv("CRM_URL", f"{crm.base_url}/leads")
        result = invoke("replay", "--candidate", "app:posts", "--repeats", 1)
    assert (result.exit_code, crm.requests) == (3, [])
    assert "allow_hosts" in result.stdout


def test_a_write_from_a_thread_pool_changes_nothing(project, monkeypatch):
    monkeypatch.setenv("CRM_FILE", str(project.folder / "crm"))
    printed = json.loads(invoke("replay", "--candidate", "app:writes_from_a_pool", "--json").stdout)
    assert not (project.folder / "crm").exists()
    assert printed["not_exercised"] == ["update_crm"]


def test_a_write_on_a_worker_thread_changes_nothing(project, monkeypatch):
    monkeypatch.setenv("CRM_FILE", str(project.folder / "crm"))
    result = invoke("replay", "--candidate", "app:writes_through_a_queue", "--repeats", 1)
    assert not (project.folder / "crm").exists()
    assert "each took one at a time" in " ".join(result.stdout.split())


def test_a_dry_run_imports_the_candidate_and_runs_nothing(project, home):
    assert "100 calls" in invoke("replay", "--dry-run", "--candidate", "app:stalls").stdout
    assert invoke("replay", "--dry-run", "--candidate", "app:absent").exit_code == 2
    assert not (home / "runs").exists()


def test_bad_input_exits_2(project):
    result = invoke("replay", "--concurrency", 0)
    assert (result.exit_code, "concurrency" in result.stderr) == (2, True)


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_resume_does_not_pay_for_finished_cases_again(project, home, monkeypatch, stop, code):
    log = project.folder.parent / f"{project.folder.name}.log"
    monkeypatch.setenv("CALL_LOG", str(log))
    arguments = ["replay", "--candidate", "app:stalls", "--repeats", "1"]
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "goldtrace_cli", *arguments],
        # A test run started in the background would pass on its ignoring of Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while sum(path.read_text().count("\n") for path in home.glob("journals/*")) < 12:
            assert process.poll() is None
            time.sleep(0.05)
        os.kill(process.pid, stop)
    assert process.returncode == code
    [journal] = home.glob("journals/*")
    with journal.open("a") as file:
        file.write('\n["c19", "candidate", 0, {"status": "o')

    kept = len(log.read_text().split())
    log.with_name(log.name + ".go").touch()
    assert invoke_json(*arguments, "--resume")["verdict"] == "pass"
    assert kept == 12
    assert {int(number) for number in log.read_text().split()[kept:]} == set(range(12, 20))
