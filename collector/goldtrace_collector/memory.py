"""How a process that handles batches of spans manages its memory."""

import ctypes
import gc
import platform

_M_ARENA_MAX = -8


def reuse_freed_memory() -> None:
    """By default glibc keeps a heap for each thread, and each grows to the size of a batch."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def collect_garbage_rarely() -> None:
    """A batch is a great many short-lived objects without cycles, which are costly to scan."""
    gc.freeze()
    gc.set_threshold(200_000)
