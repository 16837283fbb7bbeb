"""Which writes can go to a copy, and whether the copies have changed.

The mounts alone keep the real files safe. The broker looks at a write only to report it.
"""

import errno
import os
import shutil
import stat
import struct
import sys
import tempfile
from contextlib import suppress
from importlib.util import source_from_cache

from goldtrace_replay.sandbox import linux
from goldtrace_replay.sandbox.account import Account
from goldtrace_replay.sandbox.mounts import DEVICES, can_copy
from goldtrace_replay.sandbox.policy import is_within
from goldtrace_replay.sandbox.syscalls import OPEN_FLAGS, Call

State = tuple[int, int, int] | None  # a file's mode, size and time, if it exists

_FOLLOW_LINKS = ("open", "creat", "truncate", "chmod", "fchmodat", "utime", "setxattr")
_MAKE_NAMES = ("mkdir", "mknod", "link", "symlink")
_MOST_LINKS = 40
_ON_READ, _OVERFLOW = 0x1, 0x4000  # inotify's events


class Writes:
    def __init__(
        self, view: str, copied: list[str], allowed: list[str], privileged: bool, account: Account
    ) -> None:
        """`view` is a path that leads to the root folder as the code inside sees it."""
        self._view = view
        self._copied = sorted(copied, key=len, reverse=True)
        self._allowed = allowed
        self._privileged = privileged
        self._account = account
        self._temporary = {os.path.realpath(os.environ.get("TMPDIR", "/tmp")), "/tmp", "/var/tmp"}
        self._private: set[str] = set()  # temporary names that no other attempt can know
        self._before: dict[str, State] = {}  # each file that was opened for writing
        self._logs: set[str] = set()  # those of them that were only appended to, and never read
        self._reads: int | None = None
        self._log_folders: dict[int, str] = {}
        self._changed: str | None = None
        self.uncompiled: set[str] = set()  # installed modules whose bytecode went to a copy

    def answer(self, call: Call) -> int | None:
        follow = call.name.startswith(_FOLLOW_LINKS)
        paths = [self._resolve(path, follow) for path in call.paths()]
        flags = call.arguments[OPEN_FLAGS[call.name]] if call.name in OPEN_FLAGS else None
        if self._is_bytecode(paths[-1]):
            return None
        paths = [path for path in paths if self._matters(call, path, flags)]
        if not paths:
            return None
        origin = self._account.origin_of(call)
        for path in paths:
            if any(is_within(path, each) for each in self._allowed):
                refused = bool(origin.trials)
            elif not (refused := not self._has_copy(call, path)):
                for trial in origin.trials if self._note(call, path, flags) else ():
                    trial.wrote = trial.wrote or path
            if refused:
                self._account.refuse_write(origin, path)
                return errno.EROFS
        return self._move_between_overlays(call) if call.name.startswith("rename") else None

    def _is_bytecode(self, path: str) -> bool:
        """Python's cache is no state of the app's. Note what it lacks, outside the project."""
        is_apart = bool(sys.pycache_prefix) and is_within(path, str(sys.pycache_prefix))
        if path.endswith(".pyc") and (is_apart or "-packages/" in path):
            with suppress(ValueError):
                self.uncompiled.add(source_from_cache(path))
        return is_apart or "/__pycache__" in path

    def _matters(self, call: Call, path: str, flags: int | None) -> bool:
        """Leave out what keeps no state of the app's, and what would fail outside too."""
        if path.startswith(("/proc/", "/dev/shm/")):
            return False
        if not path.startswith("/") or DEVICES.fullmatch(path):
            return False
        folder = os.path.dirname(path)
        if self._state(path):
            if call.name.startswith(_MAKE_NAMES):
                return False
            if flags is not None and flags & os.O_TMPFILE != os.O_TMPFILE:
                return os.access(path, os.W_OK) or not os.path.exists(path)
            return flags is None
        creates = call.name.startswith((*_MAKE_NAMES, "creat", "rename"))
        if not (creates or (flags or 0) & os.O_CREAT) or not self._state(folder or "/"):
            return False
        return os.access(folder, os.W_OK) or not os.path.exists(folder)

    def _overlay_of(self, path: str) -> str | None:
        return next((folder for folder in self._copied if is_within(path, folder)), None)

    def _has_copy(self, call: Call, path: str) -> bool:
        overlay = self._overlay_of(path)
        if not (overlay and can_copy(path, overlay, self._privileged, self._view)):
            return False
        with suppress(OSError):
            real = os.lstat(path).st_mode
            # Nobody listens at the copy of a pipe, and an overlay cannot rename a real folder.
            if stat.S_ISDIR(real):
                return not (call.name.startswith("rename") and self._state(path))
            return stat.S_ISREG(real) or stat.S_ISLNK(real) or not call.name.startswith("open")
        return True

    def _note(self, call: Call, path: str, flags: int | None) -> bool:
        """Keep track of a write to a copy. Says whether it is certain to change something."""
        if self._is_private(call, path, flags):
            return False
        # SQLite makes and removes these beside a database that is only being read.
        if path.endswith("-shm") or (path.endswith("-wal") and flags is None):
            return False
        if call.name == "fchown":
            return False  # As root, SQLite calls this for each file that it opens.
        self._account.signal_news()
        if flags is None:
            self._changed = self._changed or path
            return True
        appends = flags & (os.O_ACCMODE | os.O_APPEND | os.O_TRUNC) == os.O_WRONLY | os.O_APPEND
        if path not in self._before:
            self._before[path] = self._state(path)
            if appends and "log" in os.path.basename(path).lower() and self._watch_reads(path):
                self._logs.add(path)
        elif not appends:
            self._logs.discard(path)
        return flags & os.O_ACCMODE == os.O_WRONLY

    def _is_private(self, call: Call, path: str, flags: int | None) -> bool:
        above = path
        while above and above not in self._private:
            above = above.rpartition("/")[0]
        if above:
            if call.name.startswith(("unlink", "rmdir")):
                self._private.discard(path)
            return True
        # These are the marks of mkstemp and mkdtemp.
        if flags is not None:
            is_fresh = flags & os.O_EXCL and call.arguments[OPEN_FLAGS[call.name] + 1] == 0o600
        else:
            is_fresh = call.name.startswith("mkdir") and 0o700 in call.arguments[1:3]
        if is_fresh and os.path.dirname(path) in self._temporary:
            self._private.add(path)
            return True
        return False

    def _move_between_overlays(self, call: Call) -> int | None:
        """Rename a temporary file into the project, which is another file system only inside."""
        source, target = (self._resolve(path, False) for path in call.paths())
        overlays = {self._overlay_of(source), self._overlay_of(target)}
        state = self._state(source)
        if len(overlays) == 1 or not (state and stat.S_ISREG(state[0])):
            return None
        if call.name == "renameat2" and call.arguments[4]:
            return None
        try:
            handle, moving = tempfile.mkstemp(dir=self._view + os.path.dirname(target))
            os.close(handle)
            shutil.copy2(self._view + source, moving)
            os.replace(moving, self._view + target)
            os.unlink(self._view + source)
        except OSError as error:
            return error.errno
        return 0

    def _resolve(self, path: str, follow_last: bool) -> str:
        """Follow links as the code inside would, which `os.path.realpath` cannot do from here."""
        done, left, links = "", path.rstrip("/").split("/")[::-1], 0
        while left and path.startswith("/"):
            name = left.pop()
            if name == "..":
                done = done.rpartition("/")[0]
            elif name not in ("", "."):
                state = self._state(f"{done}/{name}") if left or follow_last else None
                if state and stat.S_ISLNK(state[0]) and links < _MOST_LINKS and done != "/proc":
                    target, links = os.readlink(f"{self._view}{done}/{name}"), links + 1
                    done = "" if target.startswith("/") else done
                    left += target.split("/")[::-1]
                else:
                    done += f"/{name}"
        return done

    def _state(self, path: str) -> State:
        with suppress(OSError):
            found = os.lstat(self._view + path)
            if found.st_size or not path.endswith("-wal"):
                return found.st_mode, found.st_size, found.st_mtime_ns
        return None

    def _watch_reads(self, log: str) -> bool:
        folder = os.path.dirname(log)
        with suppress(OSError):
            self._reads = self._reads or linux.call("inotify_init1", os.O_NONBLOCK)
            place = os.fsencode(self._view + folder)
            self._log_folders[linux.call("inotify_add_watch", self._reads, place, _ON_READ)] = (
                folder
            )
            return True
        return False

    def _forget_logs_that_were_read(self) -> None:
        with suppress(BlockingIOError):
            while self._reads and (events := os.read(self._reads, 2**16)):
                at = 0
                while at < len(events):
                    watch, kind, _, size = struct.unpack_from("iIII", events, at)
                    name = os.fsdecode(events[at + 16 : at + 16 + size].rstrip(b"\0"))
                    at += 16 + size
                    if kind & _OVERFLOW:
                        self._logs.clear()
                    self._logs.discard(os.path.join(self._log_folders.get(watch, ""), name))

    def snapshot(self) -> dict[str, State]:
        return {path: self._state(path) for path in self._before}

    def changed_since(self, snapshot: dict[str, State]) -> str | None:
        """Name a file that differs. A log that nobody reads cannot affect another attempt."""
        self._forget_logs_that_were_read()
        for path, first in self._before.items():
            if path not in self._logs and self._state(path) != snapshot.get(path, first):
                return path
        return None

    def changed(self) -> str | None:
        """Name a path that has changed since `settle`."""
        return self._changed or self.changed_since({})

    def settle(self) -> None:
        """Take the files as they are now for the start of every attempt."""
        self._before, self._changed = self.snapshot(), None
