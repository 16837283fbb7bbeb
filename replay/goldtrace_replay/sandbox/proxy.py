"""Let programs use the company's proxy, but only to reach the hosts that are allowed."""

import os
import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from goldtrace_replay.sandbox.hosts import Endpoint, endpoint_of

_LONGEST_HEAD = 2**16
_REFUSAL = b"HTTP/1.1 403 Refused by replay\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


def configured_proxies() -> list[Endpoint]:
    proxies = []
    for name, value in os.environ.items():
        if name.lower() in ("http_proxy", "https_proxy", "all_proxy", "grpc_proxy"):
            with suppress(ValueError):
                proxies.append(endpoint_of(value))
    return proxies


def filtered_link(proxy: Any, admits: Callable[[Endpoint | None], bool]) -> socket.socket:
    """Give a socket that acts as if it were connected to the proxy.

    `admits` is asked about the host in the request, or about None if that cannot be read.
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        theirs = socket.create_connection(server.getsockname())
        ours, _ = server.accept()
    threading.Thread(target=_relay, args=(ours, proxy, admits), daemon=True).start()
    return theirs


def _relay(client: socket.socket, proxy: Any, admits: Callable[[Endpoint | None], bool]) -> None:
    with suppress(OSError), client:
        received = b""
        while b"\r\n\r\n" not in received and len(received) < _LONGEST_HEAD:
            if not (more := client.recv(_LONGEST_HEAD)):
                return
            received += more
            if not received[:1].isalpha():  # It speaks TLS or SOCKS.
                break
        head, _, body = received.partition(b"\r\n\r\n")
        if not admits(_target(head)):
            client.sendall(_REFUSAL)
            return
        is_tunnel = head.startswith(b"CONNECT ")
        if not is_tunnel:  # A second request on this connection could name another host.
            head = re.sub(rb"(?i)\r\n(proxy-)?connection:[^\r]*", b"", head)
            head += b"\r\nConnection: close"
        with socket.create_connection(proxy) as upstream:
            upstream.sendall(head + b"\r\n\r\n" + body)
            threading.Thread(target=_pump, args=(client, upstream), daemon=True).start()
            _pump(upstream, client)


def _target(head: bytes) -> Endpoint | None:
    with suppress(ValueError, IndexError):
        return endpoint_of(head.split()[1].decode())
    return None


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(2**16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
