"""A child process that prepares large requests, so that the server's threads keep the GIL.

It holds nothing that has been acknowledged. If it dies, its one request is refused for the exporter
to send again, and the next starts a new process. It ends when the server does, however that ends.
"""

import gc
import socket
import subprocess
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

from goldtrace_collector.ingest.preparation import Job, Prepared, Preparer, Recipe
from goldtrace_schemas.errors import GoldtraceError, UnavailableError


class PreparingProcess:
    """For one thread at a time. The process starts on first use."""

    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def prepare(self, recipe: Recipe, job: Job) -> Prepared:
        try:
            self._running = self._running or _start(recipe)
            _, link = self._running
            link.send(job)
            answer: Prepared | Exception = link.recv()
        except (OSError, EOFError) as error:
            self.close()
            raise UnavailableError(
                "The process that decodes requests has stopped. Send this one again."
            ) from error
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        if self._running:
            (process, link), self._running = self._running, None
            link.close()
            process.kill()
            process.wait()


def _start(recipe: Recipe) -> tuple[subprocess.Popen[bytes], Connection]:
    ours, theirs = socket.socketpair()
    with ours, theirs:
        # In a group of its own, it is spared the Ctrl-C on which the server finishes its requests.
        command = [sys.executable, "-P", "-m", __name__]
        process = subprocess.Popen(command, stdin=theirs.fileno(), process_group=0)
        link = Connection(ours.detach())
    link.send(recipe)
    return process, link


def _serve(link: Connection) -> None:
    preparer = Preparer(link.recv())
    # A batch is a great many short-lived objects without cycles, which are costly to scan.
    gc.freeze()
    gc.set_threshold(200_000)
    while True:
        link.send(_answer(preparer, link.recv()))


def _answer(preparer: Preparer, job: Job) -> Prepared | Exception:
    try:
        return preparer.prepare(job)
    except GoldtraceError as error:
        return error
    except Exception:
        return RuntimeError(traceback.format_exc())


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        _serve(Connection(sys.stdin.fileno()))
