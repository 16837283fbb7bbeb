"""Replay on a network of this script's own, whose name server stands in for a company's.

`test_network.py` runs it in new namespaces. It prints what each attempt came to, and the names that
the server was asked for.
"""

import fcntl
import json
import socket
import struct
import sys
import threading
from pathlib import Path

from goldtrace_replay.sandbox import linux
from tests.replay.harness import listening, opened
from tests.replay.sandbox.routes import attempt

folder, codes = Path(sys.argv[1]), sys.argv[2:]
asked = set()


def serve(server):
    """Give every name the address of the loopback server, which is no name for localhost."""
    while True:
        query, sender = server.recvfrom(512)
        end = query.index(0, 12) + 5
        asked.add(query[13 : 13 + query[12]].decode())
        record = bytes([192, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 9])
        found = [record] if query[end - 3] == 1 else []
        head = query[:2] + struct.pack("!5H", 0x8180, 1, len(found), 0, 0)
        server.sendto(head + query[12:end] + b"".join(found), sender)


(folder / "resolv.conf").write_text("nameserver 127.0.0.53\n")
linux.mount(str(folder / "resolv.conf"), "/etc/resolv.conf", flags=linux.BIND)
resolver = socket.socket(type=socket.SOCK_DGRAM)
fcntl.ioctl(resolver, 0x8914, struct.pack("16sH22x", b"lo", 1))
resolver.bind(("127.0.0.53", 53))
threading.Thread(target=serve, args=[resolver], daemon=True).start()
with (
    listening(host="127.0.0.9") as web,
    opened(folder, allow_hosts=["*.allowed.invalid"]) as executor,
):
    asked.clear()  # The web server has looked up its own name.
    outcomes = [attempt(executor, code, port=web.server_port) for code in codes]
results = [each.recording.error or each.recording.output for each in outcomes]
print(json.dumps([results, sorted(asked), web.hits]))
