"""What an app may do with its copies, and what keeps one attempt's files from another."""

import os
import select
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from goldtrace_schemas.errors import GoldtraceError
from tests.replay.harness import opened, output, run_all, write
from tests.replay.project import Project, numbered
from tests.replay.sandbox.conftest import state_of
from tests.replay.sandbox.routes import APP, attempt
from tests.support.server import wait_until

ON_IMPORT = """
    import logging, time
    logging.basicConfig(filename="app.log", level="INFO")
    db = sqlite3.connect("chat.db", check_same_thread=False, isolation_level=None)
    db.executescript("pragma journal_mode=wal; create table if not exists said(text)")
"""
COUNT = "db.execute('select count(*) from said').fetchone()[0]"


@pytest.fixture
def app(tmp_path):
    write(tmp_path, {"app.py": APP + ON_IMPORT, "count": "0", "reports/old": ""})
    with opened(tmp_path, allow_paths=[]) as executor:
        yield executor


def results(executor, code, times=3):
    return [output(each) for each in run_all(executor, [{"code": code, "names": {}}] * times)]


@pytest.mark.parametrize(
    "code",
    [
        f"db.execute('insert into said values(1)'); time.sleep(0.05); result = {COUNT}",
        "result = int(open('count').read()) + 1; print(result, file=open('count', 'w'))",
        "logging.info('x'); time.sleep(0.05); result = len(open('app.log').readlines())",
        "os.mkdir(lock := tempfile.gettempdir() + '/a-lock'); time.sleep(0.05); os.rmdir(lock)",
    ],
)
def test_no_attempt_sees_what_another_wrote(app, code):
    assert results(app, f"result = 1; {code}") == [1] * 3
    assert "The workflow changes files" in app.description.notes[0]


def test_an_app_that_leaves_nothing_to_read_keeps_one_process(app):
    code = f"""
logging.info({COUNT})
sqlite3.connect('chat.db').execute('select * from said').fetchall()
with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as file:
    shutil.copy(file.name, folder)
result = os.getpid()
"""
    assert len({*results(app, code), *results(app, code)}) == 1
    assert app.description.notes == []


def test_bytecode_is_no_change_and_is_cached_for_the_next_worker(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(cache := tmp_path / "bytecode"))
    with opened(write(tmp_path, {"app.py": APP}), allow_paths=[]) as executor:
        results(executor, "import colorsys")
        assert executor.description.notes == []
        wait_until(lambda: list(cache.rglob("dbapi2.*.pyc")))


def test_a_temporary_file_can_replace_one_in_the_project(app):
    code = """
with tempfile.NamedTemporaryFile('w', dir='/var/tmp', delete=False) as file:
    file.write('new')
os.replace(file.name, 'count')
result = [open('count').read(), os.path.exists(file.name)]
"""
    assert results(app, code, 1) == [["new", False]]


def test_a_change_that_cannot_be_copied_names_its_line(app, tmp_path):
    outcome = attempt(app, "os.rename('reports', 'archive')")
    assert outcome.status == "fault"
    assert f"change to {tmp_path}/reports" in outcome.recording.error
    assert f'`allow_paths: ["{tmp_path}"]`' in outcome.recording.error


def test_only_an_allowed_path_really_changes(tmp_path):
    write(tmp_path, {"app.py": APP, "out/kept": "", "real": "real"})
    (tmp_path / "out/link").symlink_to(tmp_path / "real")
    with opened(tmp_path, allow_paths=["out"]) as executor:
        code = "for name in 'out/new', 'out/link': print('x', end='', file=open(name, 'w'))"
        assert results(executor, code, 1) == ["done"]
    assert [(tmp_path / name).read_text() for name in ("out/new", "real")] == ["x", "real"]
    with pytest.raises(GoldtraceError, match="does not exist"), opened(tmp_path, allow_paths=["a"]):
        pass


def test_the_mounts_hold_against_root_and_against_calls_that_go_round_the_broker(app, tmp_path):
    code = """
io_uring = libc.syscall(425, 1, ctypes.create_string_buffer(120))
result = [libc.umount2(b'/tmp', 2), io_uring, os.access('/proc/self/comm', os.W_OK)]
"""
    assert results(app, code, 1) == [[-1, -1, False]]


def test_a_daemon_and_the_copies_end_with_the_run(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    os.mkfifo(alive := tmp_path / "alive")
    reader = os.open(alive, os.O_RDONLY | os.O_NONBLOCK)
    with opened(write(tmp_path, {"app.py": APP}), allow_paths=["alive"]) as executor:
        code = "subprocess.Popen(['setsid', 'sleep', '60'], stdout=open('alive', 'w'))"
        results(executor, code, 1)
        with pytest.raises(BlockingIOError):
            os.read(reader, 1)
    assert select.select([reader], [], [], 20)[0]
    assert list(scratch.iterdir()) == []
    os.close(reader)


HISTORY = """
    import sqlite3

    def run(number):
        db = sqlite3.connect("history.db", isolation_level=None)
        db.execute("create table if not exists said(text)")
        db.execute("delete from said" if number else "insert into said values('x')")
        print(number, file=open("chat.log", "a"))
        return number
"""


@pytest.mark.long
def test_every_command_leaves_the_apps_files_as_they_were(tmp_path, monkeypatch):
    monkeypatch.setenv("GOLDTRACE_HOME", str(tmp_path / "home"))
    (folder := tmp_path / "project").mkdir()
    Project(folder, HISTORY, numbered(2), allow_paths=[], repeats=1)
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for command in ([*git, "init", "-q"], [*git, "add", "."], [*git, "commit", "-qm", "a"]):
        subprocess.run(command, cwd=folder, check=True)
    subprocess.run([sys.executable, "-B", "-c", "import app; app.run(0)"], cwd=folder, check=True)
    before = state_of(folder)
    for words in ["replay --dry-run", "replay --baseline git:HEAD", "baseline freeze --record"]:
        command = [Path(sys.executable).with_name("goldtrace"), *words.split()]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert before.items() <= state_of(folder).items()
