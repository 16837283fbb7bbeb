"""Move the running process into a sandbox.

The caller forks three times. The original stays outside as the broker, and ends as the code inside
does. Its child makes the namespaces. The grandchild is their first process, whose end kills all the
others. The last child returns from `enter`.
"""

import fcntl
import json
import os
import resource
import signal
import socket
import struct
import sys
from contextlib import suppress
from typing import IO, Any, NoReturn

from goldtrace_replay.sandbox import client, linux, mounts, names, syscalls
from goldtrace_replay.sandbox.broker import Broker, in_background
from goldtrace_replay.sandbox.policy import NoSandboxError, Policy
from goldtrace_replay.sandbox.writes import Writes

_NAMESPACES = linux.NEW_MOUNTS | linux.NEW_NETWORK | linux.NEW_PIDS | linux.NEW_IPC
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_APPARMOR_SWITCH = "kernel.apparmor_restrict_unprivileged_userns"
_NO_DEVICES_OR_PROGRAMS = 0xE

_QUIET_LIBRARIES = {
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "ANONYMIZED_TELEMETRY": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def enter(policy: Policy, scratch: str) -> None:
    """Go on inside a sandbox, or raise NoSandboxError. No other thread may be running.

    `scratch` is a folder for the copies, which the caller's parent deletes afterwards.
    """
    client.address = "@goldtrace-broker" if policy.enforced else f"{scratch}/broker"
    _set_variables(policy)
    if policy.enforced:
        _confine(policy, scratch)
    else:
        in_background(Broker(policy, client.address, client.has_news).serve_clients, _control())
    os.chdir(policy.base_dir)


def _set_variables(policy: Policy) -> None:
    """Switch off libraries that would call home on import or on every run, then apply `env`."""
    os.environ.update(_QUIET_LIBRARIES)
    if not any("huggingface.co" in host or "hf.co" in host for host in policy.allow_hosts):
        os.environ["HF_HUB_OFFLINE"] = "1"  # A cached model then loads with no check for a newer.
    os.environ.update(policy.env)
    os.environ.update({"GOLDTRACE_REPLAY": "1", client.ADDRESS_VARIABLE: client.address})


def _control() -> socket.socket:
    server = socket.socket(socket.AF_UNIX)
    server.bind(client.socket_name(client.address))
    server.listen(128)
    return server


def _confine(policy: Policy, scratch: str) -> None:
    if sys.platform != "linux":
        raise NoSandboxError("the sandbox needs Linux")
    original = os.getpid()
    outer, inner = (open(end.detach(), "r+b", 0) for end in socket.socketpair())  # noqa: SIM115
    try:
        if child := os.fork():
            inner.close()
            _be_broker(policy, child, outer)
        outer.close()
        _make_namespaces(policy, scratch, inner)
        if os.fork():
            os._exit(0)
        linux.mount("proc", "/proc", "proc", _NO_DEVICES_OR_PROGRAMS)
        # The code keeps its process id, so that no two workers make the same names from theirs.
        with suppress(OSError), open("/proc/sys/kernel/ns_last_pid", "w") as last:
            last.write(str(original - 1))
        linux.change_mount("/proc", linux.READ_ONLY)
        linux.drop_capabilities()
    except OSError as error:
        raise NoSandboxError(_explain(error)) from None
    os.chdir("/")
    if worker := os.fork():
        while (ended := os.wait())[0] != worker:
            pass
        _tell(inner, ended[1])
        os._exit(0)
    inner.close()
    # The broker learns from this first question which process holds the cases.
    client.settle()


def _make_namespaces(policy: Policy, scratch: str, broker: IO[bytes]) -> None:
    user, group = os.geteuid(), os.getegid()
    try:
        linux.call("unshare", _NAMESPACES)
        privileged = True
    except PermissionError:
        privileged = False
    # This is worked out first, since inside a user namespace all other owners look alike.
    folders = mounts.folders_to_copy(policy, privileged)
    if not privileged:
        linux.call("unshare", _NAMESPACES | linux.NEW_USER)
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    copied = mounts.arrange(policy, scratch, folders)
    with socket.socket(type=socket.SOCK_DGRAM) as resolver, _control() as control:
        fcntl.ioctl(resolver, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        resolver.bind(names.RESOLVER)
        listener = syscalls.install_filter()
        _tell(broker, [[listener, resolver.fileno(), control.fileno()], copied, privileged])
        if not broker.readline():
            os._exit(1)
        os.close(listener)


def _be_broker(policy: Policy, child: int, inside: IO[bytes]) -> NoReturn:
    broker = Broker(policy, client.address, client.has_news)
    if line := inside.readline():
        descriptors, copied, privileged = json.loads(line)
        listener, resolver, control = (linux.copy_descriptor(child, each) for each in descriptors)
        view = f"/proc/self/fd/{os.open(f'/proc/{child}/root', os.O_PATH)}"
        broker.writes = Writes(view, copied, policy.allow_paths, privileged, broker.account)
        broker.connections.enforced = True
        _tell(inside, "go on")
        in_background(broker.serve_kernel, listener)
        in_background(broker.connections.names.serve, socket.socket(fileno=resolver))
        in_background(broker.serve_clients, socket.socket(fileno=control))
    os.waitpid(child, 0)
    code = os.waitstatus_to_exitcode(json.loads(inside.readline() or str(signal.SIGKILL.value)))
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


def _tell(link: IO[bytes], value: Any) -> None:
    link.write(json.dumps(value).encode() + b"\n")


def _explain(error: OSError) -> str:
    why = f"the kernel refused ({error.strerror})"
    with suppress(OSError), open(f"/proc/sys/{_APPARMOR_SWITCH.replace('.', '/')}") as switch:
        if switch.read().strip() == "1":
            return f"{why}. `sudo sysctl -w {_APPARMOR_SWITCH}=0` allows user namespaces"
    return (
        f"{why}. It needs Linux 5.12 or later with user namespaces. Docker allows them with "
        "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
        "--security-opt systempaths=unconfined`"
    )
