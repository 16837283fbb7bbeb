"""The seccomp filter, built with libseccomp, and the system calls that it shows to the broker."""

import ctypes
import errno
import fcntl
import functools
import os
import socket
import struct
import termios
from typing import NamedTuple

from goldtrace_replay.sandbox import linux
from goldtrace_replay.sandbox.policy import NoSandboxError

# Where each call has its paths, as the positions of a folder's descriptor and of a name.
_Places = list[tuple[int | None, int | None]]
_PLACES: list[tuple[str, _Places]] = [
    ("open creat truncate mkdir mknod unlink rmdir chmod chown lchown", [(None, 0)]),
    ("utime utimes setxattr lsetxattr removexattr lremovexattr", [(None, 0)]),
    ("openat mkdirat mknodat unlinkat fchmodat fchmodat2 fchownat utimensat futimesat", [(0, 1)]),
    ("fchmod fchown fsetxattr fremovexattr", [(0, None)]),
    ("link symlink", [(None, 1)]),
    ("symlinkat", [(1, 2)]),
    ("linkat", [(2, 3)]),
    ("rename", [(None, 0), (None, 1)]),
    ("renameat renameat2", [(0, 1), (2, 3)]),
]
PATHS = {name: places for names, places in _PLACES for name in names.split()}
OPEN_FLAGS = {"open": 1, "openat": 2}
_SOCKET_CALLS = ("bind", "connect", "sendto", "sendmsg", "sendmmsg")
# These would act unseen, or on what no namespace divides. Libraries cope with their absence.
_ABSENT = ("io_uring_setup", "openat2", "add_key", "request_key", "keyctl", "bpf")

_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x50000
_DIFFERS, _EQUALS, _EXCEEDS, _MASKED = 1, 4, 6, 7
_SET_FILTER, _NEW_LISTENER, _IGNORE_SIGNALS = 1, 8, 32
_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_AT_FDCWD, _PAGE = -100, 4096


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise NoSandboxError("libseccomp is missing, so install `libseccomp2`") from None
    library.seccomp_init.restype = ctypes.c_void_p
    return library


def _number(name: str) -> int:
    """The number is negative for a call that this processor lacks."""
    return int(_library().seccomp_syscall_resolve_name(name.encode()))


@functools.cache
def _names() -> dict[int, str]:
    return {_number(name): name for name in (*PATHS, *_SOCKET_CALLS)}


def install_filter() -> int:
    """Filter this process and all that it starts. Returns the descriptor that the broker reads."""
    library = _library()
    rules = ctypes.c_void_p(library.seccomp_init(_ALLOW))

    def add(action: int, name: str, *condition: int) -> None:
        test = struct.pack("IIQQ", *condition) if condition else None
        if (number := _number(name)) >= 0 and (
            failed := library.seccomp_rule_add_array(rules, action, number, bool(test), test)
        ):
            raise OSError(-failed, f"libseccomp cannot filter {name}")

    for name in _names().values():
        if name in OPEN_FLAGS:
            for flag in (os.O_WRONLY, os.O_RDWR, os.O_CREAT, os.O_TRUNC):
                add(_NOTIFY, name, OPEN_FLAGS[name], _MASKED, flag, flag)
        elif name == "sendto":
            add(_NOTIFY, name, 4, _DIFFERS, 0, 0)
        else:
            add(_NOTIFY, name)
    for name in _ABSENT:
        add(_FAIL | errno.ENOSYS, name)
    # Later families, such as a virtual machine's link to its host, ignore network namespaces.
    add(_FAIL | errno.EAFNOSUPPORT, "socket", 0, _EXCEEDS, socket.AF_NETLINK, 0)
    add(_FAIL | errno.EPERM, "ioctl", 1, _MASKED, 0xFFFFFFFF, termios.TIOCSTI)

    with open(linux.call("syscall", _number("memfd_create"), b"filter", 0), "rb") as exported:
        library.seccomp_export_bpf(rules, exported.fileno())
        code = os.pread(exported.fileno(), 2**16, 0)
    held = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(held))
    linux.forbid_new_privileges()
    load = functools.partial(linux.call, "syscall", _number("seccomp"), _SET_FILTER)
    try:
        return load(_NEW_LISTENER | _IGNORE_SIGNALS, program)
    except OSError:  # The second flag came with Linux 5.19.
        return load(_NEW_LISTENER, program)


class Caller(NamedTuple):
    process: int  # as the broker numbers it
    thread: int  # as the code inside numbers it


class Call:
    """A system call whose thread waits for `answer`. Any method raises OSError if it has died."""

    def __init__(self, listener: int) -> None:
        notice = bytearray(80)
        fcntl.ioctl(listener, _RECEIVE, notice)
        self._listener = listener
        self._id, thread, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", notice)
        self.name = _names()[number]
        self.arguments: list[int] = arguments
        self.proc = f"/proc/{thread}"

    def answer(self, error: int | None) -> None:
        """With None the kernel carries the call out. With 0 it succeeds without doing so."""
        reply = struct.pack("QqiI", self._id, 0, -(error or 0), error is None)
        fcntl.ioctl(self._listener, _SEND, reply)

    @functools.cached_property
    def caller(self) -> Caller:
        with open(f"{self.proc}/status", "rb") as status:
            fields = dict(line.split(b":", 1) for line in status)
        return Caller(int(fields[b"Tgid"]), int(fields[b"NSpid"].split()[-1]))

    def variable(self, name: str) -> str | None:
        """Read a variable that the calling process was started with."""
        with open(f"{self.proc}/environ", "rb") as variables:
            found = (b"\0" + variables.read()).partition(f"\0{name}=".encode())[2]
        return os.fsdecode(found.partition(b"\0")[0]) or None

    def read(self, address: int, size: int) -> bytes:
        memory = os.open(f"{self.proc}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        finally:
            os.close(memory)

    def paths(self) -> list[str]:
        return [
            self.absolute(
                os.fsdecode(self.read(self.arguments[name], _PAGE).partition(b"\0")[0])
                if name is not None and self.arguments[name]
                else "",
                _AT_FDCWD if folder is None else ctypes.c_int(self.arguments[folder]).value,
            )
            for folder, name in PATHS[self.name]
        ]

    def absolute(self, path: str, folder: int = _AT_FDCWD) -> str:
        if path.startswith("/"):
            return path
        start = os.readlink(f"{self.proc}/{'cwd' if folder == _AT_FDCWD else f'fd/{folder}'}")
        return os.path.join(start, path)

    def socket(self) -> socket.socket:
        """Give the broker a handle on the socket that the call is about."""
        return socket.socket(fileno=linux.copy_descriptor(self.caller.process, self.arguments[0]))

    def replace_socket(self, replacement: int) -> None:
        request = struct.pack("QIIII", self._id, 1, replacement, self.arguments[0], os.O_CLOEXEC)
        fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, request)
