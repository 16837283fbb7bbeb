"""A child process that prepares large requests, since the server's threads share one GIL.

It holds nothing that has been acknowledged. If it dies, its requests are refused for their
exporters to send again. It ends when the server does, however that ends.
"""

import fcntl
import os
import pickle
import select
import subprocess
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from goldtrace_collector.ingest.preparation import Export, Prepared, Preparer, Recipe
from goldtrace_collector.memory import collect_garbage_rarely
from goldtrace_schemas.errors import GoldtraceError, UnavailableError

Answer = tuple[Future[Prepared], Prepared | Exception]

# The next requests wait in the pipe, so the process never idles. Linux allows no more.
_PIPE_BYTES = 2**20
_MOST_ANSWERS_AT_ONCE = 32
# The exporter gave up long before this, and the requests that follow need the process.
_STUCK_SECONDS = 60


class PreparingProcess:
    """Safe to share between threads.

    `finish` is called on a thread of its own, with all the answers that are ready. It must settle
    their futures, and never raise.
    """

    def __init__(self, recipe: Recipe, finish: Callable[[list[Answer]], None]) -> None:
        self.has_ended = False
        self._finish = finish
        self._lock = threading.Lock()
        self._sizes: dict[Future[Prepared], int] = {}
        self._waiting: dict[Future[Prepared], Export] = {}
        self._turns: SimpleQueue[Future[Prepared] | None] = SimpleQueue()
        self._sent: deque[Future[Prepared]] = deque()
        self._last_progress = time.monotonic()
        their_requests, requests = _pipe()
        answers, their_answers = _pipe()
        with their_requests, their_answers:
            # In a group of its own, it is spared the Ctrl-C on which the server drains.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(their_answers.fileno())],
                stdin=their_requests,
                pass_fds=[their_answers.fileno()],
                process_group=0,
            )
        threading.Thread(target=self._send, args=[requests, recipe], daemon=True).start()
        self._receiver = threading.Thread(target=self._receive, args=[answers], daemon=True)
        self._receiver.start()

    def backlog(self) -> int:
        """The bytes of the requests that it has yet to answer."""
        with self._lock:
            return sum(self._sizes.values())

    def submit(self, export: Export) -> Future[Prepared]:
        """Never blocks. A request that is cancelled while it waits is dropped at once."""
        future: Future[Prepared] = Future()
        with self._lock:
            if self.has_ended:
                raise _stopped()
            self._waiting[future], self._sizes[future] = export, len(export.body)
        future.add_done_callback(self._forget)
        self._turns.put(future)
        return future

    def kill_if_stuck(self) -> None:
        if self._sent and time.monotonic() - self._last_progress > _STUCK_SECONDS:
            self.has_ended = True
            self._process.kill()

    def close(self) -> None:
        self._process.kill()
        self._receiver.join()

    def _forget(self, future: Future[Prepared]) -> None:
        with self._lock:
            self._waiting.pop(future, None)
            self._sizes.pop(future, None)

    def _take(self, future: Future[Prepared]) -> Export | None:
        with self._lock:
            export = self._waiting.pop(future, None)
            if export is None or not future.set_running_or_notify_cancel():
                return None
            if not self._sent:
                self._last_progress = time.monotonic()
            self._sent.append(future)
            return export

    def _send(self, requests: IO[bytes], recipe: Recipe) -> None:
        # The pipe breaks when the process ends, which the other thread deals with.
        with suppress(OSError), requests:
            _write(requests, recipe)
            for future in iter(self._turns.get, None):
                if export := self._take(future):
                    _write(requests, export)
                    del export

    def _receive(self, answers: IO[bytes]) -> None:
        more = select.poll()
        more.register(answers, select.POLLIN)
        try:
            with suppress(EOFError, pickle.UnpicklingError), answers:
                while True:
                    ready = [pickle.load(answers)]
                    while len(ready) < _MOST_ANSWERS_AT_ONCE and more.poll(0):
                        ready.append(pickle.load(answers))
                    self._last_progress = time.monotonic()
                    self._finish([(self._sent.popleft(), answer) for answer in ready])
        finally:
            self._end()

    def _end(self) -> None:
        with self._lock:
            self.has_ended = True
            waiting = list(self._waiting)
        for future in waiting:
            self._take(future)
        self._turns.put(None)
        self._process.kill()
        self._process.wait()
        self._finish([(future, _stopped()) for future in self._sent])


def _stopped() -> UnavailableError:
    return UnavailableError("The process that decodes requests has stopped. Send this one again.")


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    read_end, write_end = os.pipe()
    if sys.platform == "linux":
        with suppress(OSError):  # A smaller pipe is only slower.
            fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return os.fdopen(read_end, "rb"), os.fdopen(write_end, "wb")


def _write(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    preparer = Preparer(pickle.load(requests))
    collect_garbage_rarely()
    while True:
        _write(answers, _answer(preparer, pickle.load(requests)))


def _answer(preparer: Preparer, export: Export) -> Prepared | Exception:
    try:
        return preparer.export(export)
    except GoldtraceError as error:
        return error
    except Exception:
        return RuntimeError(traceback.format_exc())


if __name__ == "__main__":
    with (
        suppress(EOFError, pickle.UnpicklingError, BrokenPipeError),
        os.fdopen(int(sys.argv[1]), "wb") as to_server,
    ):
        _serve(sys.stdin.buffer, to_server)
