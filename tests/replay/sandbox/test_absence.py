"""A machine with no sandbox. Its stand-in is a filter that fails `unshare`, as Docker's does."""

import ctypes
import errno
import subprocess
import sys
from pathlib import Path

import pytest

from goldtrace_replay.sandbox.probe import why_not_enforced
from tests.replay.harness import opened, write
from tests.replay.project import Project, numbered
from tests.replay.sandbox.routes import APP, attempt

MARKING = """
    open("imported", "w")

    def run(number):
        return number
"""


def _forbid_namespaces():
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(library.seccomp_init(0x7FFF0000))
    unshare = library.seccomp_syscall_resolve_name(b"unshare")
    assert library.seccomp_rule_add_array(rules, 0x50000 | errno.EPERM, unshare, 0, None) == 0
    assert library.seccomp_load(rules) == 0


@pytest.fixture
def goldtrace(tmp_path, monkeypatch):
    monkeypatch.setenv("GOLDTRACE_HOME", str(tmp_path / "home"))

    def run(command, prepare=_forbid_namespaces):
        words = [Path(sys.executable).with_name("goldtrace"), command]
        done = subprocess.run(words, cwd=tmp_path, preexec_fn=prepare, capture_output=True)
        return done.returncode, " ".join((done.stdout + done.stderr).decode().split())

    return run


def test_replay_runs_nothing_until_the_suite_turns_the_sandbox_off(goldtrace, tmp_path):
    project = Project(tmp_path, MARKING, numbered(1), repeats=1, allow_paths=[])
    code, said = goldtrace("replay")
    assert code == 2
    assert "user namespaces" in said and "`sandbox: off`" in said
    assert not (tmp_path / "imported").exists()

    project.write("goldtrace.yaml", project.suite.read_text() + "sandbox: off")
    code, said = goldtrace("replay")
    assert code == 0
    assert "This ran with `sandbox: off`" in said
    assert (tmp_path / "imported").exists()


def test_doctor_says_what_is_enforced(goldtrace):
    assert "sandbox ok enforced by Linux" in goldtrace("doctor", None)[1]
    assert "sandbox warn none" in goldtrace("doctor")[1]


def test_a_python_that_was_built_for_old_systems_has_a_sandbox(tmp_path, monkeypatch):
    """This stands in for conda's Python, which lacks these two."""
    lacking = "import os; [vars(os).pop(name, None) for name in ('memfd_create', 'pidfd_open')]"
    monkeypatch.setenv("PYTHONPATH", str(write(tmp_path, {"sitecustomize.py": lacking})))
    assert why_not_enforced() is None


def test_without_a_sandbox_python_code_and_its_children_are_still_refused(tmp_path, web):
    connect = "import socket; socket.create_connection(('127.0.0.1', %d))" % web.names["port"]  # noqa: UP031
    with opened(write(tmp_path, {"app.py": APP}), sandbox="off") as executor:
        for code in (connect, f"python(code={connect!r})"):
            assert web.names["address"] in attempt(executor, code).recording.error
