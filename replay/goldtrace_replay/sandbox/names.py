"""The name server inside the sandbox. It tells the broker which name an address stands for.

Only allowed names reach the real resolver. Any other gets an address that leads nowhere, so that
the refusal comes with the connection and can name the host and the port.
"""

import socket
import struct
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv4Address, ip_address

from goldtrace_replay.sandbox.hosts import plain_host

RESOLVER = ("127.0.0.1", 53)

_FAMILIES = {1: socket.AF_INET, 28: socket.AF_INET6}  # by the type of record
_FIRST_PLACEHOLDER = IPv4Address("240.0.0.1")
_HEADER = 12
_MOST_ADDRESSES = 8  # More might not fit in a datagram.


class Names:
    def __init__(self, may_resolve: Callable[[str], bool]) -> None:
        self._may_resolve = may_resolve
        self._by_address: defaultdict[str, list[str]] = defaultdict(list)
        self._placeholders: dict[str, str] = {}
        self._lock = threading.Lock()
        for address, *names in _entries("/etc/hosts"):
            if plain_host(address) != "localhost":
                self._by_address[address] += map(plain_host, names)

    def of(self, address: str) -> list[str]:
        """List what an address is known as, the best name for a message first."""
        return [*self._by_address.get(address, ()), plain_host(address)]

    def serve(self, server: socket.socket) -> None:
        while True:
            query, sender = server.recvfrom(4096)
            threading.Thread(target=self._reply, args=(server, query, sender), daemon=True).start()

    def _reply(self, server: socket.socket, query: bytes, sender: tuple[str, int]) -> None:
        with suppress(OSError, ValueError, LookupError, struct.error):
            server.sendto(self._answer(query), sender)

    def _answer(self, query: bytes) -> bytes:
        labels, end = [], _HEADER
        while length := query[end]:
            labels.append(query[end + 1 : end + 1 + length].decode())
            end += 1 + length
        name, (kind,) = plain_host(".".join(labels)), struct.unpack_from("!H", query, end + 1)
        addresses = []
        if kind not in _FAMILIES:
            # A service's records, such as _mongodb._tcp.db.example, go with its host.
            if self._may_resolve(".".join(each for each in name.split(".") if each[:1] != "_")):
                return _ask_real_server(query)
        elif self._may_resolve(name):
            with suppress(socket.gaierror):
                found = socket.getaddrinfo(name, None, _FAMILIES[kind], socket.SOCK_STREAM)
                addresses = [str(each[4][0]) for each in found][:_MOST_ADDRESSES]
        elif _FAMILIES[kind] == socket.AF_INET and name != socket.gethostname().lower():
            with self._lock:
                unused = str(_FIRST_PLACEHOLDER + len(self._placeholders))
                addresses = [self._placeholders.setdefault(name, unused)]
        reply = query[:2] + struct.pack("!5H", 0x8180, 1, len(addresses), 0, 0)
        reply += query[_HEADER : end + 5]
        for address in addresses:
            if name not in self._by_address[address]:
                self._by_address[address].append(name)
            packed = ip_address(address).packed
            reply += struct.pack("!HHHIH", 0xC000 | _HEADER, kind, 1, 0, len(packed)) + packed
        return reply


def _ask_real_server(query: bytes) -> bytes:
    servers = [words[1] for words in _entries("/etc/resolv.conf") if words[0] == "nameserver"]
    family, kind, _, _, address = socket.getaddrinfo(servers[0], 53, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as link:
        link.settimeout(5)
        link.connect(address)
        link.send(query)
        return link.recv(4096)


def _entries(path: str) -> list[list[str]]:
    with suppress(OSError), open(path, errors="replace") as file:
        return [words for line in file if (words := line.partition("#")[0].split())]
    return []
