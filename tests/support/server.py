"""A collector for tests: `local(home)` in this process, or `Server(home)` as users run it."""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2

from goldtrace.client.api import Api

# Gives `local` a ClickHouse server in place of the embedded engine, with a database for each home.
STORE_URL = os.environ.get("GOLDTRACE_TEST_STORE_URL")


def wait_until(condition, what="the condition", timeout=90):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting for {what}"
        time.sleep(0.05)
    return value


@dataclass
class Local:
    services: object
    http: httpx2.Client

    @property
    def api(self):
        return Api(self.http)

    def add(self, spans, project="default"):
        """Ingests `Span`s, which can be read when this returns."""
        self.services.intake.accept(project, spans)
        self.services.projector.catch_up()


@contextmanager
def local(home, **settings):
    """The services and the app, with no threads.

    The embedded store allows a process one open home, so leave the block before `invoke`-ing a
    command, and give a fixture that holds it no wider scope than a module.
    """
    from goldtrace_collector.in_process import local_client
    from goldtrace_collector.services import open_services
    from goldtrace_collector.settings import load_settings

    if url := STORE_URL:
        database = f"test_{hashlib.sha256(str(home).encode()).hexdigest()[:12]}"
        settings = {"clickhouse": url, "clickhouse_database": database} | settings
    with (
        open_services(load_settings(home=home, **settings)) as services,
        local_client(services) as http,
    ):
        yield Local(services, http)


class Server:
    """`goldtrace serve` on a free port, which it keeps when it is started again."""

    def __init__(self, home, *arguments, env=None, port=0):
        self.home = Path(home)
        self.arguments = [str(argument) for argument in arguments]
        self.env = env or {}
        self.port = port
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.kill()
        self.http.close()

    def start(self):
        return self.launch().wait_until_listening()

    def launch(self):
        """Does not wait, so that several servers can start side by side."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("GOLDTRACE_")}
        self._output = tempfile.NamedTemporaryFile("a", suffix=".log")  # noqa: SIM115
        command = [sys.executable, "-P", "-m", "goldtrace_cli", "serve", "--port", str(self.port)]
        self.process = subprocess.Popen(
            [*command, *self.arguments],
            env=inherited | {"GOLDTRACE_HOME": str(self.home)} | self.env,
            stdout=self._output,
            stderr=subprocess.STDOUT,
        )
        return self

    def wait_until_listening(self):
        def announcement():
            assert self.process.poll() is None, self.output
            return re.search(r"listening on (\S+:(\d+))(?: \(.* on (\S+)\))?\n", self.output)

        try:
            self.url, port, self.grpc_address = wait_until(announcement, "the server").groups()
        except BaseException:
            self.kill()
            raise
        self.port = int(port)
        self.http = httpx2.Client(base_url=self.url, timeout=60, trust_env=False)
        self.api = Api(self.http)
        return self

    @property
    def output(self):
        return Path(self._output.name).read_text()

    def settle(self, spans=0, timeout=90):
        """The status, once nothing is left to project and at least that many spans are stored."""

        def settled():
            status = self.http.get("/api/v1/status").json()
            return status.get("lag") == 0 and status["spans"] >= spans and status

        return wait_until(settled, "the projector", timeout)

    def children(self):
        """The ids of the processes that it has started."""
        found = []
        for file in Path("/proc").glob("[0-9]*/status"):
            with suppress(OSError):
                if f"\nPPid:\t{self.process.pid}\n" in file.read_text():
                    found.append(int(file.parent.name))
        return found

    def peak_memory_mb(self):
        """The sum of its own peak and its children's."""
        files = [Path(f"/proc/{pid}/status") for pid in (self.process.pid, *self.children())]
        return sum(int(re.search(r"VmHWM:\s+(\d+)", f.read_text())[1]) for f in files) / 1000

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Sends SIGTERM, and returns the exit code."""
        self.process.terminate()
        return self.process.wait(90)
