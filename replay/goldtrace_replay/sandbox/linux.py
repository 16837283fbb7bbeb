"""The Linux system calls that Python's standard library lacks. Each raises OSError on failure.

A Python that was built for old systems, such as conda's, lacks even `os.pidfd_open` and
`os.memfd_create`, so the sandbox makes those calls by number too.
"""

import ctypes
import os
import struct
from typing import Any

NEW_MOUNTS, NEW_IPC, NEW_USER = 0x20000, 0x8000000, 0x10000000
NEW_PIDS, NEW_NETWORK = 0x20000000, 0x40000000
BIND, RECURSIVE, PRIVATE = 0x1000, 0x4000, 0x40000
READ_ONLY, NO_SETUID, NO_DEVICES = 1, 2, 4

# These numbers are the same on every processor.
_PIDFD_OPEN, _PIDFD_GETFD, _MOUNT_SETATTR = 434, 438, 442
_AT_FDCWD, _AT_RECURSIVE = -100, 0x8000
_DROP_FROM_BOUNDING_SET, _NO_NEW_PRIVILEGES = 24, 38
_CAPABILITY_VERSION = 0x20080522
# Root keeps its rights over files, users and low ports, and loses those over the kernel.
_ROOT_KEEPS = (0, 1, 3, 4, 5, 6, 7, 10)

_libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: Any) -> int:
    """Call a function of the C library. Numbers are passed at full width, as `syscall` needs."""
    passed = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(_libc, name)(*passed)
    if result == -1:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), flags, options.encode())


def change_mount(path: str, add: int = 0, remove: int = 0, recursive: bool = False) -> None:
    change = struct.pack("4Q", add, remove, 0, 0)
    flags = _AT_RECURSIVE if recursive else 0
    call("syscall", _MOUNT_SETATTR, _AT_FDCWD, os.fsencode(path), flags, change, len(change))


def copy_descriptor(process: int, descriptor: int) -> int:
    handle = call("syscall", _PIDFD_OPEN, process, 0)
    try:
        return call("syscall", _PIDFD_GETFD, handle, descriptor, 0)
    finally:
        os.close(handle)


def forbid_new_privileges() -> None:
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)


def drop_capabilities() -> None:
    kept = _ROOT_KEEPS if os.geteuid() == 0 else ()
    with open("/proc/sys/kernel/cap_last_cap") as last:
        for capability in set(range(int(last.read()) + 1)).difference(kept):
            call("prctl", _DROP_FROM_BOUNDING_SET, capability, 0, 0, 0)
    header, held = struct.pack("Ii", _CAPABILITY_VERSION, 0), ctypes.create_string_buffer(24)
    call("capget", header, held)
    mask = sum(1 << each for each in kept) & struct.unpack_from("I", held)[0]
    call("capset", header, struct.pack("6I", mask, mask, 0, 0, 0, 0))
