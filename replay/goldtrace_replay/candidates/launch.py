"""Start and stop worker processes. Light to import, so that one can boot while a command loads."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

# Unlike a thread in the worker, this acts even while the candidate holds the interpreter.
_KILL_GROUP_WHEN_INPUT_CLOSES = ["/bin/sh", "-c", "read line; kill -s KILL 0"]


class WorkerProcess:
    """A worker in a process group of its own, which ends when this process does, however."""

    def __init__(self) -> None:
        self.environment = dict(os.environ)
        self.socket, theirs = socket.socketpair()
        self._lifeline = subprocess.Popen(
            _KILL_GROUP_WHEN_INPUT_CLOSES,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            process_group=0,
        )
        module = "goldtrace_replay.worker"
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", module, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=2,  # what the candidate prints is progress, not a result
                pass_fds=[theirs.fileno()],
                process_group=self._lifeline.pid,
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    def kill(self) -> None:
        """Ends the worker and whatever it started."""
        if self._lifeline.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._lifeline.pid, signal.SIGKILL)
        self._process.kill()

    def reap(self, patience: float = 0) -> str:
        """Frees what the worker held, and says how it ended."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        self.kill()
        code = self._process.wait()
        self._lifeline.communicate()
        self.socket.close()
        if code >= 0:
            return f"exited with code {code}"
        return f"was killed by signal {-code} ({signal.strsignal(-code)})"


def delete_copies(scratch: Path) -> None:
    """An overlay leaves a folder that even its owner may not read."""
    for closed in scratch.glob("*/*-work/work"):
        with suppress(OSError):
            closed.chmod(0o700)
    shutil.rmtree(scratch, ignore_errors=True)


_spare: list[WorkerProcess] = []


def prestart(count: int = 1) -> None:
    """Boot workers for the next calls of `start` to adopt."""
    while len(_spare) < count:
        _spare.append(WorkerProcess())


def start() -> WorkerProcess:
    try:
        spare = _spare.pop(0)
    except IndexError:
        return WorkerProcess()
    if spare.environment == dict(os.environ):
        return spare
    spare.reap()
    return WorkerProcess()
