"""The process outside the sandbox. It answers the kernel's notices and the client's questions."""

import errno
import json
import mmap
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from goldtrace_replay.sandbox.account import Account, Origin, Trial
from goldtrace_replay.sandbox.connections import Connections
from goldtrace_replay.sandbox.policy import Policy
from goldtrace_replay.sandbox.syscalls import PATHS, Call
from goldtrace_replay.sandbox.writes import State, Writes


def in_background(function: Callable[..., object], *arguments: Any) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _compile(sources: set[str]) -> None:
    """Cache the bytecode of installed modules, or every worker would compile them again.

    It is made from the real sources, so nothing that was written inside gets out.
    """
    prefix = f"pycache_prefix={sys.pycache_prefix or ''}"
    command = [sys.executable, "-I", "-S", "-X", prefix, "-m", "compileall", "-qq", "-i", "-"]
    subprocess.run(command, input="\n".join(sources), text=True)


class Broker:
    """Each method named `on_...` answers the function of that name in `client`."""

    def __init__(self, policy: Policy, control: str, has_news: mmap.mmap) -> None:
        self.account = Account(has_news)
        self.connections = Connections(policy.allow_hosts, self.account, control)
        self.writes: Writes | None = None  # None under `sandbox: off`
        self._snapshots: dict[str, dict[str, State]] = {}
        self._lock = threading.Lock()

    def serve_kernel(self, listener: int) -> None:
        while True:
            with suppress(OSError):  # The caller was killed.
                call = Call(listener)
                call.answer(self._answer(call))

    def _answer(self, call: Call) -> int | None:
        with self._lock:
            if call.name in PATHS and self.writes:
                try:
                    return self.writes.answer(call)
                except Exception:
                    return None  # The mounts still hold, and the kernel reports bad arguments.
            self.account.first_process = self.account.first_process or call.caller.process
            try:
                return self.connections.answer(call)
            except Exception as error:  # A connection that cannot be judged does not happen.
                return getattr(error, "errno", None) or errno.EINVAL

    def serve_clients(self, server: socket.socket) -> None:
        while True:
            in_background(self._serve_client, server.accept()[0])

    def _serve_client(self, link: socket.socket) -> None:
        with suppress(OSError), link, link.makefile("rb") as questions:
            for line in questions:
                name, *arguments = json.loads(line)
                with self._lock:
                    reply = getattr(self, f"on_{name}")(*arguments)
                link.sendall(json.dumps(reply).encode() + b"\n")

    def on_check(self, names: list[str], port: int | None, vouched: bool, inode: int) -> bool:
        return self.connections.check(names, port, vouched, inode)

    def on_open_to_c_code(self, host: str, port: int | None) -> None:
        self.connections.model_endpoints.add((host, port))

    def on_refuse(self, case: str | None, reason: str) -> None:
        self.account.refuse(Origin(None, case, []), reason)

    def on_report(self) -> Any:
        self.connections.empty_sinks()
        changed = self.writes and self.writes.changed()
        return self.account.take_refusals(), changed, self.account.reached_out

    def on_settle(self) -> None:
        if self.writes:
            self.writes.settle()
            if self.writes.uncompiled:
                in_background(_compile, self.writes.uncompiled)
                self.writes.uncompiled = set()

    def on_begin_trial(self, name: str, thread: int, alone: bool) -> None:
        self.account.trials[name] = Trial(thread, alone)
        self._snapshots[name] = self.writes.snapshot() if self.writes else {}

    def on_end_trial(self, name: str) -> tuple[str | None, str | None]:
        self.connections.empty_sinks()
        trial, snapshot = self.account.trials.pop(name), self._snapshots.pop(name)
        changed = self.writes.changed_since(snapshot) if self.writes else None
        return trial.wrote or changed, trial.connected
