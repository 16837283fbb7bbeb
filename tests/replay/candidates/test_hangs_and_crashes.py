import signal
import subprocess
import sys
import time

import pytest

from tests.replay.harness import case, opened, output, run_all, statuses, write

APP = """
    import ctypes, itertools, os, re, threading, time
    from pathlib import Path

    lock = threading.Lock()
    culprit_has_lock = threading.Event()
    company = threading.Semaphore(0)

    def first_time(name):
        try:
            Path(name).touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def run(kind):
        if kind.startswith("bystander") and first_time(kind):
            company.release()
            culprit_has_lock.wait()
            with lock:
                pass
        if kind in ("hangs", "crashes", "freezes"):
            with lock:
                culprit_has_lock.set()
                if first_time(kind):
                    company.acquire(), company.acquire()
                if kind == "crashes":
                    os.kill(os.getpid(), 9)
                if kind == "freezes":
                    ctypes.PyDLL(None).sleep(600)  # without releasing the interpreter
                time.sleep(600)
        if kind == "sleeps":
            time.sleep(600)
        return os.getpid()
"""


@pytest.mark.parametrize(
    ("culprit", "status", "message"),
    [
        ("hangs", "timeout", "timeout of 1 s (at app.py:"),
        ("crashes", "crash", "killed by signal 9"),
        ("freezes", "timeout", "held the interpreter"),
    ],
)
def test_only_the_culprit_fails(tmp_path, monkeypatch, culprit, status, message):
    if culprit == "freezes":
        monkeypatch.setattr("goldtrace_replay.candidates.link._SILENCE_GRACE_SECONDS", 1)
    with opened(write(tmp_path, {"app.py": APP}), timeout=1, concurrency=3) as executor:
        outcomes = run_all(executor, ["bystander 1", culprit, "bystander 2", "later"])
        assert "ran again by itself" in executor.description.notes[0]
        assert executor.description.unexplained == []
    assert statuses(outcomes) == ["ok", status, "ok", "ok"]
    assert message in outcomes[1].recording.error


def test_a_stuck_case_holds_up_no_other_and_its_worker_is_replaced(tmp_path):
    with opened(write(tmp_path, {"app.py": APP}), timeout=1, concurrency=2) as executor:
        stuck = executor.submit(case("sleeps"))
        first_worker = output(run_all(executor, ["quick"])[0])
        assert stuck.result(60).status == "timeout"
        assert stuck.result().recording.latency_ms >= 1000
        assert output(run_all(executor, ["quick"])[0]) != first_worker


def test_code_edited_during_a_run_is_not_mixed_in(tmp_path):
    source = "import os\ndef run(x): return x or os._exit(1)"
    with opened(write(tmp_path, {"app.py": source}), concurrency=1) as executor:
        write(tmp_path, {"app.py": "def run(x): return 'edited'"})
        crashed, next_one = run_all(executor, [0, 1])
    assert statuses([crashed, next_one]) == ["crash", "fault"]
    assert "edited during the run" in next_one.recording.error


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_frozen_worker_and_its_children_die_with_the_parent(tmp_path, ending):
    app = """
        import ctypes, subprocess

        def run(x):
            subprocess.Popen(["sleep", "100"])
            print("running")
            ctypes.PyDLL(None).sleep(100)
    """
    script = f"""
import signal, time
from pathlib import Path
from tests.replay.harness import case, opened
signal.signal(signal.SIGINT, signal.default_int_handler)
with opened(Path({str(write(tmp_path, {"app.py": app}))!r})) as executor:
    executor.submit(case(0))
    while True:  # Python misses a signal that lands just before one long wait begins
        time.sleep(0.05)
"""
    root = __file__.partition("/tests/replay/")[0]
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=root, stderr=subprocess.PIPE
    ) as parent:
        assert parent.stderr.readline() == b"running\n"
        started = time.monotonic()
        parent.send_signal(ending)
        parent.stderr.read()  # ends when the last process that holds it has
    assert time.monotonic() - started < 60
