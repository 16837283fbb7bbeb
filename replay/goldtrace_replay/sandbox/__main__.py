"""Make a sandbox, and try a write and a connection in it, for `probe.py`.

The first argument is a folder with an empty file `real` and an empty folder `scratch`. The second
is a port on which the caller listens. If there is no sandbox, it fails and says why.
"""

import socket
import sys
from contextlib import suppress

from goldtrace_replay.sandbox.entering import enter
from goldtrace_replay.sandbox.policy import NoSandboxError, Policy

folder, port = sys.argv[1:]
try:
    enter(Policy(folder), f"{folder}/scratch")
except NoSandboxError as error:
    sys.exit(error.why)
with open("real", "w") as file:
    file.write("changed")
with suppress(PermissionError), socket.socket() as link:
    link.connect(("127.0.0.1", int(port)))
