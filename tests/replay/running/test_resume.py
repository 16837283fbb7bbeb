"""A run that was interrupted and resumed must say all that the whole run would."""

import pytest

from goldtrace_replay.progress import Progress
from goldtrace_replay.running.freeze import freeze
from goldtrace_replay.running.runner import replay
from goldtrace_replay.suite import load_suite
from goldtrace_schemas.errors import GoldtraceError
from tests.replay.harness import listening
from tests.replay.project import CRASHING_ONCE, FALLING_BACK, Project, numbered, rule

COUNTING_APP = """
    import os

    def run(number):
        with open(os.environ["CALL_LOG"], "a") as log:
            log.write("x")
        return number
"""


class InterruptAfter(Progress):
    def __init__(self, attempts):
        self.left = attempts

    def advance(self):
        self.left -= 1
        if not self.left:
            raise KeyboardInterrupt


def interrupt(project, attempts, run=replay):
    with pytest.raises(KeyboardInterrupt):
        run(load_suite(project.suite), progress=InterruptAfter(attempts))


def resume(project, run=replay):
    return run(load_suite(project.suite), resume=True)


@pytest.fixture
def log(tmp_path, monkeypatch):
    path = tmp_path.parent / f"{tmp_path.name}.log"
    monkeypatch.setenv("CALL_LOG", str(path))
    return path


@pytest.mark.parametrize(
    "change",
    [
        ("app.py", "return number", "return +number"),
        ("cases.jsonl", '"expected": 19', '"expected": 0'),
        ("goldtrace.yaml", "type: equals", "{type: equals, tolerance: 0.1}"),
        ("rates.dat", "1", "2"),
    ],
)
def test_nothing_is_reused_after_a_change(tmp_path, log, change):
    app = COUNTING_APP.replace("return number", "open('rates.dat').read()\n        return number")
    project = Project(tmp_path, app, statistics=False)
    project.write("rates.dat", "1")
    interrupt(project, 10)
    log.unlink()
    project.edit(*change)
    resume(project)
    assert len(log.read_text()) == 20


def test_a_journal_of_another_format_is_not_read(tmp_path, log, monkeypatch):
    project = Project(tmp_path, COUNTING_APP, statistics=False)
    with monkeypatch.context() as newer:
        newer.setattr("goldtrace_replay.running.context.JOURNAL_FORMAT", 2)
        interrupt(project, 10)
    log.unlink()
    resume(project)
    assert len(log.read_text()) == 20


def test_a_crash_that_does_not_recur_is_remembered(tmp_path):
    project = Project(tmp_path, CRASHING_ONCE, numbered(2), repeats=1)
    interrupt(project, 2)
    run = resume(project)
    assert (run.verdict, rule(run, "golden").verdict) == ("warn", "pass")
    assert "exited with code 3" in rule(run, "hangs and crashes").explanation


@pytest.fixture
def refused(tmp_path):
    with listening() as production:
        app = FALLING_BACK.replace("URL", production.url)
        yield Project(tmp_path, app, numbered(2), repeats=1)
    assert production.hits == []


def test_a_refusal_that_a_retry_got_past_is_remembered(refused):
    interrupt(refused, 2)
    run = resume(refused)
    assert (run.verdict, rule(run, "golden").verdict) == ("warn", "pass")
    assert "refused a connection" in rule(run, "faults").explanation


def test_nor_does_resuming_get_such_a_version_frozen(refused):
    interrupt(refused, 2, freeze)
    with pytest.raises(GoldtraceError, match=r"Nothing was frozen.*allow_hosts"):
        resume(refused, freeze)


def test_a_tool_and_a_file_that_only_kept_cases_used_still_count(tmp_path):
    app = """
        def run(number):
            from late import search

            open("rates.dat").read()
            return search()
    """
    call = {"name": "search", "result": 0, "source_hash": "old"}
    project = Project(tmp_path, app, numbered(1, recorded={"tool_calls": [call]}), repeats=1)
    project.write("late.py", "import goldtrace\n@goldtrace.tool\ndef search(): pass")
    project.write("rates.dat", "1")
    interrupt(project, 1)
    resumed, whole = resume(project), project.replay()
    assert "search" in rule(resumed, "changed code").explanation
    assert (resumed.rules, resumed.candidate) == (whole.rules, whole.candidate)
