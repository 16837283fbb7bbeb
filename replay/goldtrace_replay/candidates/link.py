"""The parent's end of the conversation with one worker."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from goldtrace_replay.candidates import launch
from goldtrace_replay.candidates.pacing import Pacers
from goldtrace_replay.worker.encoding import decode, encode
from goldtrace_replay.worker.messages import (
    IMPORT_LIMIT_SECONDS,
    Accepted,
    Alive,
    AskTurn,
    Ready,
    Turn,
    WorkerPlan,
)

# A worker times its own cases. It is silent only while C code holds the interpreter.
_SILENCE_GRACE_SECONDS = 3


class Ended(NamedTuple):
    """The last message about every worker."""

    frozen: bool
    how: str


class Link:
    """`listener` hears every message on this link's own thread."""

    def __init__(
        self, plan: WorkerPlan, pacers: Pacers, listener: Callable[["Link", Any], None]
    ) -> None:
        self._process = launch.start()
        self._scratch = Path(plan.scratch_dir, str(self._process.pid))
        self._silence_limit = plan.timeout + _SILENCE_GRACE_SECONDS
        self._pacers = pacers
        self._listener = listener
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self.send(encode(plan))
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        threading.Thread(target=self._write, daemon=True).start()

    def send(self, encoded: bytes) -> None:
        self._outbox.put(encoded)

    def kill(self) -> None:
        self._process.kill()

    def join(self) -> None:
        if self._reader is not threading.current_thread():
            self._reader.join(5)

    def _write(self) -> None:
        """A thread of its own, so that a frozen worker blocks nobody who submits."""
        with suppress(OSError):
            while True:
                batch = [self._outbox.get()]
                while not self._outbox.empty():
                    batch.append(self._outbox.get())
                if None in batch:
                    return
                self._process.socket.sendall(b"".join(filter(None, batch)))

    def _read(self) -> None:
        frozen = False
        try:
            self._process.socket.settimeout(IMPORT_LIMIT_SECONDS)
            with self._process.socket.makefile("rb") as stream:
                for line in stream:
                    self._handle(decode(line))
        except (OSError, ValueError) as error:
            frozen = isinstance(error, TimeoutError)
        finally:
            self._outbox.put(None)
            how = self._process.reap(0 if frozen else 1)
            launch.delete_copies(self._scratch)
            self._listener(self, Ended(frozen, how))

    def _handle(self, message: Any) -> None:
        if isinstance(message, AskTurn):
            turn = self._pacers[message.endpoint].turn((id(self), message.ticket), message.refusal)
            turn.add_done_callback(
                lambda done: self.send(encode(Turn(message.ticket, done.result())))
            )
        elif isinstance(message, Accepted):
            self._pacers[message.endpoint].accepted()
        elif not isinstance(message, Alive):
            if isinstance(message, Ready):
                self._process.socket.settimeout(self._silence_limit)
            self._listener(self, message)
