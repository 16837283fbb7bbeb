"""The files as they look inside: read-only, under overlays that take the writes."""

import errno
import glob
import os
import re
import stat
from contextlib import suppress

from goldtrace_replay.sandbox import linux
from goldtrace_replay.sandbox.names import RESOLVER
from goldtrace_replay.sandbox.policy import NoSandboxError, Policy, is_within

# These devices store nothing. The last four are for models that run on a GPU.
DEVICES = re.compile(r"/dev/(null|zero|full|u?random|tty|pts|ptmx|nvidia[^/]*|dri|kfd|dxg)(/.*)?")
_KERNEL_FOLDERS = ("/proc", "/sys", "/dev")
_FOLDER_VARIABLES = ("HOME", "TMPDIR", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE")


def can_copy(path: str, overlay: str, privileged: bool, view: str = "") -> bool:
    """Without privileges, an overlay can copy only what belongs to this user and this group."""
    while not privileged and path != overlay:
        with suppress(OSError):
            found = os.lstat(view + path)
            if (found.st_uid, found.st_gid) != (os.geteuid(), os.getegid()):
                return False
        path = os.path.dirname(path)
    return True


def arrange(policy: Policy, scratch: str, folders: list[str]) -> list[str]:
    """Set up this process's own mount namespace. Returns the folders whose writes go to copies."""
    linux.mount("none", "/", flags=linux.RECURSIVE | linux.PRIVATE)
    sockets = [path for each in policy.allow_hosts if each[0] == "/" for path in glob.glob(each)]
    devices = [path for path in glob.glob("/dev/*") if DEVICES.fullmatch(path)]
    with open(f"{scratch}/resolv.conf", "w") as settings:
        settings.write(f"nameserver {RESOLVER[0]}\n")
    # Each is opened now, since the first overlay may hide the way to the others.
    real = {
        path: f"/proc/self/fd/{os.open(path, os.O_PATH)}"
        for path in {*folders, *sockets, *devices, *policy.allow_paths, scratch, settings.name}
    }
    copied = _overlay_all({folder: real[folder] for folder in folders}, real[scratch])
    for path in [*sockets, *devices, *policy.allow_paths]:
        linux.mount(real[path], path, flags=linux.BIND | linux.RECURSIVE)
    with suppress(FileNotFoundError):  # Without the file, resolvers ask this address anyway.
        linux.mount(real[settings.name], "/etc/resolv.conf", flags=linux.BIND)
    linux.change_mount("/", linux.READ_ONLY | linux.NO_SETUID | linux.NO_DEVICES, recursive=True)
    for path in devices:
        linux.change_mount(path, remove=linux.NO_DEVICES)
    copied = [each for each in copied if not any(is_within(each, p) for p in policy.allow_paths)]
    for path in [*copied, *policy.allow_paths]:
        with suppress(PermissionError):  # It was read-only outside too.
            linux.change_mount(path, remove=linux.READ_ONLY)
    for link in real.values():
        os.close(int(os.path.basename(link)))
    return copied


def folders_to_copy(policy: Policy, privileged: bool) -> list[str]:
    """List each top-level folder, then the places for apps' files that those do not cover."""
    with open("/proc/self/mountinfo", "rb") as table:
        points = {
            os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), point))
            for point in (line.split()[4] for line in table)
        }

    def whole(folder: str) -> bool:
        """An overlay cannot be laid over a folder that has another mount below it."""
        return not any(point != folder and is_within(point, folder) for point in points)

    def parts(folder: str) -> list[str]:
        if whole(folder):
            return [folder]
        return [part for each in _subfolders(folder) for part in parts(each)]

    chosen = [folder for folder in _subfolders("/") if whole(folder)]
    named = ["/tmp", "/var/tmp", "/dev/shm", *map(os.environ.get, _FOLDER_VARIABLES)]
    above = policy.base_dir
    while above != "/":  # The suite may sit anywhere in its project.
        if whole(above) or above == policy.base_dir:
            named.append(above)
        above = os.path.dirname(above)
    for place in sorted({os.path.realpath(each) for each in named if each and os.path.isdir(each)}):
        for folder in parts(place):
            outer = max((each for each in chosen if is_within(folder, each)), key=len, default=None)
            if not (outer and can_copy(folder, outer, privileged)):
                chosen.append(folder)
    return chosen


def _subfolders(folder: str) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        found = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        return [path for path in found if path not in _KERNEL_FOLDERS]
    return []


def _overlay_all(folders: dict[str, str], scratch: str) -> list[str]:
    """Keep the copies on disk, or in memory where the disk's file system cannot hold them."""
    problem = None
    for in_memory in (False, True):
        os.mkdir(store := f"{scratch}/{'memory' if in_memory else 'copies'}")
        if in_memory:
            linux.mount("tmpfs", store, "tmpfs")
        copied = []
        for number, (folder, lower) in enumerate(folders.items()):
            try:
                _overlay(folder, lower, f"{store}/{number}")
                copied.append(folder)
            except OSError as error:  # The folder stays read-only, and a write to it is refused.
                problem = error
        if copied:
            return copied
    raise NoSandboxError(f"the kernel would not mount an overlay for the copies ({problem})")


def _overlay(folder: str, lower: str, upper: str) -> None:
    original = os.stat(lower)
    if original.st_uid != os.geteuid() and not os.access(lower, os.X_OK):
        raise OSError(errno.EACCES, "The folder is closed to this user")
    os.mkdir(upper)
    os.mkdir(f"{upper}-work")
    os.chmod(upper, stat.S_IMODE(original.st_mode) | stat.S_IRWXU)
    with suppress(OSError):
        os.chown(upper, original.st_uid, original.st_gid)
    options = f"lowerdir={lower},upperdir={upper},workdir={upper}-work,userxattr,volatile"
    linux.mount("overlay", folder, "overlay", options=options)
