"""Find out whether this machine enforces the sandbox, by trying a write and a connection in one."""

import os
import select
import socket
import subprocess
import sys
import tempfile


def why_not_enforced() -> str | None:
    with tempfile.TemporaryDirectory() as made, socket.create_server(("127.0.0.1", 0)) as server:
        folder = os.path.realpath(made)
        os.mkdir(f"{folder}/scratch")
        open(f"{folder}/real", "w").close()
        command = [sys.executable, "-P", "-m", __package__, folder, str(server.getsockname()[1])]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            return done.stderr.strip().rpartition("\n")[2]
        if os.path.getsize(f"{folder}/real"):
            return "a write reached the real file"
        if select.select([server], [], [], 0)[0]:
            return "a connection got out"
    return None
