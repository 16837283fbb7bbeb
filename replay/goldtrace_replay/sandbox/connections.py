"""Which connections get out. One that may has its socket swapped for one made outside."""

import errno
import os
import re
import socket
import struct
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import ip_address
from typing import Any

from goldtrace_replay.sandbox import proxy
from goldtrace_replay.sandbox.account import Account, Origin
from goldtrace_replay.sandbox.hosts import Endpoint, address_of, endpoint_of, is_among, plain_host
from goldtrace_replay.sandbox.names import RESOLVER, Names
from goldtrace_replay.sandbox.syscalls import Call

# A host's address and a port, or a Unix socket's path and None. An abstract one starts with @.
Destination = tuple[str, int | None]

# System libraries try these to look a name up, make a UUID or start a GPU, and do without them.
_OPTIONAL_SERVICES = re.compile(
    r"(/var)?/(run|lib)/(nscd|nslcd|sss|avahi-daemon|systemd/(resolve|userdb)|uuidd)/"
    r"|(/var)?/run/nvidia-persistenced/|/tmp/nvidia-mps/"
)
_CARRIED_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE),
    (socket.SOL_SOCKET, socket.SO_RCVTIMEO),
    (socket.SOL_SOCKET, socket.SO_SNDTIMEO),
]
_MESSAGE_SIZE = 64  # of each entry that sendmmsg takes
_MOST_SINKS = 200


class Connections:
    def __init__(self, allow_hosts: list[str], account: Account, control: str) -> None:
        self._hosts = [endpoint_of(each) for each in allow_hosts if each[0] not in "/@"]
        paths = [each for each in allow_hosts if each[0] in "/@"]
        self._paths = [os.path.realpath(each) if each[0] == "/" else each for each in paths]
        self._proxies = proxy.configured_proxies()
        self._account = account
        self._vouched_names: set[str] = set()
        self._vouched_sockets: set[int] = set()  # by inode, each for one call
        self._outside: set[int] = set()  # the datagram sockets that were handed in
        self._own: set[str | int] = {control}  # the paths, and kinds of port, bound inside
        self._sinks: dict[socket.socket, tuple[Origin, str]] = {}
        self.enforced = False
        self.model_endpoints: set[Endpoint] = set()  # open to the first process's C code
        self.names = Names(self._may_resolve)

    def _may_resolve(self, name: str) -> bool:
        known = [*self._hosts, *self._proxies, *self.model_endpoints]
        return name in self._vouched_names or is_among(known, [name], None)

    def check(self, names: list[str], port: int | None, vouched: bool, inode: int | None) -> bool:
        """Say whether Python code may look a name up, or with `inode`, use that socket.

        `vouched` means that the caller has read the request, and so allows wherever it is going.
        """
        host = names[0]
        if host.startswith(("/", "@")):
            # With the kernel's help, the call itself shows whether the socket is the app's own.
            is_own = host in self._own or (not self.enforced and "/pymp-" in host)
            allowed = vouched or self._allows_path(host)
        else:
            is_own = self._is_own_port(host, port, f"/proc/{self._account.first_process}")
            allowed = vouched or is_among(self._hosts, [*names, *self.names.of(host)], port)
        if allowed and not is_own:
            self._vouched_names.add(plain_host(host))
            if inode and self.enforced:
                self._vouched_sockets.add(inode)
        return allowed or is_own or (self.enforced and is_among(self._proxies, names, port))

    def _allows_path(self, path: str) -> bool:
        real = os.path.realpath(path) if path[0] == "/" else path
        return any(fnmatchcase(real, pattern) for pattern in self._paths)

    def _is_own_port(self, host: str, port: int | None, proc: str) -> bool:
        """The app may talk to a server that it started, since that one is inside too."""
        if not (port and self._own & {socket.SOCK_STREAM, socket.SOCK_DGRAM}):
            return False
        with suppress(ValueError):
            if plain_host(host) == "localhost" or ip_address(host).is_loopback:
                waiting = re.compile(rf"^ *\d+: \w+:{port:04X} 0+:0000 ", re.MULTILINE)
                tables = (_read(f"{proc}/net/{name}") for name in ("tcp", "tcp6", "udp", "udp6"))
                return any(map(waiting.search, tables))
        return False

    def answer(self, call: Call) -> int | None:
        destinations = [found for raw in _raw_addresses(call) if (found := _parse(raw, call))]
        if not destinations:
            return None
        with call.socket() as theirs:
            if call.name == "bind":
                path, port = destinations[0]
                if port is not None or not os.path.exists(path):
                    self._own.add(path if port is None else theirs.type)
                return None
            for destination in dict.fromkeys(destinations):
                if (error := self._route(call, theirs, destination)) is not None:
                    return error
        return None

    def _route(self, call: Call, theirs: socket.socket, destination: Destination) -> int | None:
        host, port = destination
        inode = os.fstat(theirs.fileno()).st_ino
        if vouched := inode in self._vouched_sockets:
            self._vouched_sockets.discard(inode)
        elif inode not in self._outside and self._stays_inside(call, destination):
            return None
        elif _OPTIONAL_SERVICES.match(host):
            return errno.ENOENT
        origin = self._account.origin_of(call)
        names = [host] if port is None else self.names.of(host)
        if vouched or (not origin.trials and self._allows(names, port, origin)):
            if not vouched:
                self._account.reached_out = True
                self._account.signal_news()
            return self._let_out(call, theirs, destination)
        address = address_of(host if names[0] == "localhost" else names[0], port)
        if port is not None and call.name == "connect":
            if theirs.type == socket.SOCK_DGRAM:
                return self._connect_to_sink(call, theirs, origin, address)
            if not origin.trials and is_among(self._proxies, names, port):
                return self._connect_to_proxy(call, theirs, origin, destination)
        self._account.refuse_connection(origin, address)
        return errno.EACCES

    def _stays_inside(self, call: Call, destination: Destination) -> bool:
        host, port = destination
        if port is None:
            return host in self._own or f" {host}\n" in _read(f"{call.proc}/net/unix")
        return destination == RESOLVER or self._is_own_port(host, port, call.proc)

    def _allows(self, names: list[str], port: int | None, origin: Origin) -> bool:
        if port is None:
            return self._allows_path(names[0])
        return is_among(
            [*self._hosts, *(self.model_endpoints if origin.thread else ())], names, port
        )

    def _let_out(self, call: Call, theirs: socket.socket, destination: Destination) -> int | None:
        is_path = destination[0].startswith("/")
        if is_path and call.name != "connect":
            return None  # The socket's file is mounted inside.
        with suppress(OSError):
            if theirs.type == socket.SOCK_STREAM and theirs.getpeername():
                return None  # A driver is asking whether its first call has finished.
        if os.fstat(theirs.fileno()).st_ino in self._outside:
            return None
        with socket.socket(theirs.family, theirs.type) as ours:
            if is_path:
                ours.settimeout(5)
                if error := ours.connect_ex(destination[0]):
                    return error
            self._hand_in(call, theirs, ours)
        return 0 if is_path else None

    def _hand_in(self, call: Call, theirs: socket.socket, ours: socket.socket) -> None:
        for level, option in _CARRIED_OPTIONS:
            with suppress(OSError):
                ours.setsockopt(level, option, theirs.getsockopt(level, option, 16))
        os.set_blocking(ours.fileno(), os.get_blocking(theirs.fileno()))
        if ours.type == socket.SOCK_DGRAM:
            self._outside.add(os.fstat(ours.fileno()).st_ino)
        call.replace_socket(ours.fileno())

    def _connect_to_proxy(self, call: Call, theirs: socket.socket, origin: Origin, to: Any) -> int:
        def admits(target: Endpoint | None) -> bool:
            if target and self._allows([target[0]], target[1] or 80, origin):
                self._account.reached_out = True
                self._account.signal_news()
                return True
            self._account.refuse_connection(origin, address_of(*(target or to)))
            return False

        with proxy.filtered_link(to, admits) as ours:
            self._hand_in(call, theirs, ours)
        return 0

    def _connect_to_sink(self, call: Call, theirs: socket.socket, origin: Origin, to: str) -> int:
        """Connecting a datagram socket sends nothing, and resolvers do it to rank addresses.

        So it is connected to a socket of the broker's, and is refused only if something arrives.
        """
        if len(self._sinks) > _MOST_SINKS:
            self.empty_sinks()
        sink = next((each for each, seen in self._sinks.items() if seen == (origin, to)), None)
        if sink is None:
            sink = socket.socket(type=socket.SOCK_DGRAM)
            sink.bind(("127.0.0.1", 0))
            self._sinks[sink] = origin, to
        self._account.signal_news()
        host = "127.0.0.1" if theirs.family == socket.AF_INET else "::ffff:127.0.0.1"
        with socket.socket(theirs.family, theirs.type) as ours:
            ours.connect((host, sink.getsockname()[1]))
            self._hand_in(call, theirs, ours)
        return 0

    def empty_sinks(self) -> None:
        for sink, (origin, address) in list(self._sinks.items()):
            with suppress(BlockingIOError):
                while True:
                    sink.recv(1, socket.MSG_DONTWAIT)
                    self._account.refuse_connection(origin, address)
            if len(self._sinks) > _MOST_SINKS:
                del self._sinks[sink]
                sink.close()


def _raw_addresses(call: Call) -> list[bytes]:
    _, first, second, _, fifth, sixth = call.arguments
    if call.name in ("bind", "connect"):
        places = [(first, second)]
    elif call.name == "sendto":
        places = [(fifth, sixth)]
    else:
        count = min(second, 1024) if call.name == "sendmmsg" else 1
        headers = (call.read(first + each * _MESSAGE_SIZE, 12) for each in range(count))
        places = [struct.unpack("QI", header) for header in headers]
    return [call.read(start, min(size, 128)) for start, size in places if start and size > 2]


def _parse(raw: bytes, call: Call) -> Destination | None:
    """Read a `sockaddr`. The network namespace is enough for a family that gives None."""
    family, port = struct.unpack_from("H", raw)[0], int.from_bytes(raw[2:4])
    if family == socket.AF_INET:
        return socket.inet_ntop(family, raw[4:8]), port
    if family == socket.AF_INET6:
        return socket.inet_ntop(family, raw[8:24]).removeprefix("::ffff:"), port
    if family != socket.AF_UNIX:
        return None
    if raw[2]:
        return os.path.normpath(call.absolute(os.fsdecode(raw[2:].partition(b"\0")[0]))), None
    return os.fsdecode(raw[2:]).replace("\0", "@"), None


def _read(path: str) -> str:
    with suppress(OSError), open(path, errors="replace") as file:
        return file.read()
    return ""
