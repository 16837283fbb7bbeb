"""How code inside the sandbox, in any Python process, talks to the broker."""

import json
import mmap
import os
import socket
import threading
from typing import Any, NamedTuple

from goldtrace_replay.sandbox.policy import connection_refusal

ADDRESS_VARIABLE = "GOLDTRACE_REPLAY_BROKER"
# A child process carries these, so that what it does is charged to what started it.
CASE_VARIABLE = "GOLDTRACE_REPLAY_CASE"
TRIAL_VARIABLE = "GOLDTRACE_REPLAY_TRIAL"

# The broker sets this byte, which it shares, once it has anything to report.
has_news = mmap.mmap(-1, 1)
address = os.environ.get(ADDRESS_VARIABLE, "")  # of a Unix socket, as `allow_hosts` would write it

_link: socket.socket | None = None
_lock = threading.Lock()


class Refusal(NamedTuple):
    thread: int | None  # the native id of a thread of this process, or None for a child
    case: str | None  # the child's `CASE_VARIABLE`
    reason: str


class Report(NamedTuple):
    refusals: list[Refusal]  # since the last report
    changed: str | None  # a path whose copy has changed since `settle`
    reached_out: bool  # C code or a child has ever connected to an allowed host


def check(names: list[str], port: int | None, vouched: bool, inode: int | None = None) -> bool:
    """Ask before Python code looks up a host, or with `inode`, connects that socket to it.

    `names` holds the host or the socket's path, then the names that led to it. `vouched` says that
    the caller has read the request and allows it. The broker lets nothing else reach a model.
    """
    return bool(_ask("check", names, port, vouched, inode))


def open_to_c_code(host: str, port: int | None) -> None:
    """Let this process's C code reach an endpoint, where Python cannot vouch for each socket."""
    _ask("open_to_c_code", host, port)


def refuse(case: str | None, reason: str) -> None:
    """Pass a child's refusal on to the first process's next report."""
    _ask("refuse", case, reason)


def report() -> Report:
    if not has_news[0]:
        return Report([], None, False)
    refusals, changed, reached_out = _ask("report")
    # Only this process knows the variables that the app has loaded from a .env file.
    worded = [
        Refusal(thread, case, reason or connection_refusal(to))
        for thread, case, reason, to in refusals
    ]
    return Report(worded, changed, reached_out)


def settle() -> None:
    """Say that the files are now as every attempt should find them."""
    _ask("settle")


def begin_trial(name: str, alone: bool) -> None:
    """Refuse all connections of this thread and of children that carry `name`, as no fault.

    With `alone`, this holds for every thread and child.
    """
    _ask("begin_trial", name, threading.get_native_id(), alone)


def end_trial(name: str) -> tuple[str | None, str | None]:
    """Give a path that the trial wrote, and an address that it tried to reach."""
    wrote, connected = _ask("end_trial", name)
    return wrote, connected


def socket_name(written: str) -> str:
    return "\0" + written[1:] if written.startswith("@") else written


def _ask(*question: Any) -> Any:
    global _link
    with _lock:
        # It is put back only once the whole reply is read, in case an exception interrupts.
        link, _link = _link, None
        if link is None:
            link = socket.socket(socket.AF_UNIX)
            link.settimeout(None)
            link.connect(socket_name(address))
        link.sendall(json.dumps(question).encode() + b"\n")
        reply = b""
        while not reply.endswith(b"\n"):
            if not (more := link.recv(2**16)):
                raise ConnectionError("The sandbox's broker has stopped.")
            reply += more
        _link = link
    return json.loads(reply)


def _start_afresh() -> None:
    global _link, _lock
    _link, _lock = None, threading.Lock()


os.register_at_fork(after_in_child=_start_afresh)
