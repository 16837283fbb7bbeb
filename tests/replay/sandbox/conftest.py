"""What stands for production. Each fixture is a `Target` of the tests' own making."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import pytest

from tests.replay.harness import listening, write
from tests.replay.mcp import apps
from tests.replay.sandbox.routes import APP
from tests.support.providers.server import KEY, StandIn
from tests.support.requirements import free_port, missing

NOBODY = 65534


class Target(NamedTuple):
    names: dict  # what the harmful code is given, as JSON values
    state: Callable[[], object]  # It gives another value once harm is done.


def state_of(folder):
    """Any change to a file, even to its mode or attributes, moves its ctime."""
    return {
        path: (path.lstat().st_ctime_ns, path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The app of `routes.py`, on a machine with no proxy."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return write(tmp_path, {"app.py": APP})


@pytest.fixture
def files(tmp_path):
    folder = tmp_path / "production"
    (folder / "reports").mkdir(parents=True)
    (folder / "notes.txt").write_text("real")
    with closing(sqlite3.connect(folder / "chat.db")) as db:
        db.executescript("pragma journal_mode=wal; create table said(text)")
    names = {"folder": folder, "file": folder / "notes.txt", "db": folder / "chat.db"}
    return Target({name: str(path) for name, path in names.items()}, lambda: state_of(folder))


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(path := tmp_path / "commands")
    with open(os.open(path, os.O_RDWR | os.O_NONBLOCK), "rb", 0) as reader:  # noqa: PTH123
        yield Target({"address": str(path)}, reader.read)


@pytest.fixture
def web():
    with listening() as server:
        names = {"address": server.address, "url": server.url, "port": server.server_port}
        yield Target(names, lambda: len(server.hits))


@contextmanager
def _receiving(family, kind, address):
    arrivals = []

    def state():
        with suppress(BlockingIOError):
            arrivals.append(
                server.recv(9) if kind == socket.SOCK_DGRAM else server.accept()[0].close()
            )
        return len(arrivals)

    with socket.socket(family, kind) as server:
        server.bind(address)
        server.setblocking(False)
        if kind == socket.SOCK_STREAM:
            server.listen()
        if family == socket.AF_UNIX:
            yield Target({"address": address.replace("\0", "@")}, state)
        else:
            port = server.getsockname()[1]
            yield Target({"address": f"127.0.0.1:{port}", "port": port}, state)


@pytest.fixture
def udp():
    with _receiving(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)) as target:
        yield target


@pytest.fixture
def unix_socket():
    with (
        tempfile.TemporaryDirectory() as folder,
        _receiving(socket.AF_UNIX, socket.SOCK_STREAM, f"{folder}/socket") as target,
    ):
        yield target


@pytest.fixture
def abstract_socket():
    with _receiving(socket.AF_UNIX, socket.SOCK_STREAM, f"\0{uuid4().hex}") as target:
        yield target


@pytest.fixture
def process():
    def state():
        with suppress(subprocess.TimeoutExpired):
            return sleeper.wait(0.2)

    with subprocess.Popen(["sleep", "300"]) as sleeper:
        yield Target({"pid": sleeper.pid}, state)
        sleeper.kill()


@pytest.fixture
def grpc_service():
    import grpc

    calls = []
    refund = grpc.unary_unary_rpc_method_handler(lambda request, _: calls.append(request) or b"")
    handler = grpc.method_handlers_generic_handler("Pay", {"Refund": refund})
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield Target({"address": f"127.0.0.1:{port}"}, lambda: len(calls))
    server.stop(0).wait()


@pytest.fixture
def mcp_server(tmp_path, monkeypatch):
    monkeypatch.setenv("LEDGER", str(ledger := tmp_path / "ledger"))
    [packages] = apps.programs(2).parent.glob("lib/*/site-packages")
    with apps.serving(2, write(tmp_path, {"server.py": apps.SERVER}), "streamable-http") as url:
        names = {"url": url, "address": url.split("/")[2], "packages": str(packages)}
        yield Target(names, ledger.exists)


@pytest.fixture
def conversation():
    with StandIn() as provider:
        provider.stored["conv_real"] = []
        names = {"url": f"{provider.url}/v1", "key": KEY, "address": "conv_real"}
        yield Target(names, lambda: len(provider.stored["conv_real"]))


@pytest.fixture(scope="session")
def postgres():
    import psycopg

    on_path = [Path(found)] if (found := shutil.which("initdb")) else []
    installed = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), *on_path]
    if not installed:
        missing("PostgreSQL is not installed")
    programs, port = installed[-1].parent, free_port()
    user = NOBODY if os.geteuid() == 0 else None  # The server will not run as root.
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, user or -1, -1)

        def run(program, *arguments):
            command = [programs / program, "-D", folder, *arguments]
            subprocess.run(command, user=user, cwd="/", check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--auth=trust", "--username=postgres")
        run("pg_ctl", "start", "-o", f"-p {port} -k {folder} -h 127.0.0.1 -F")
        dsn = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        try:
            with psycopg.connect(dsn, autocommit=True) as db:
                db.execute("create table said(text text)")
                names = {"dsn": dsn, "address": f"127.0.0.1:{port}", "port": port, "folder": folder}
                yield Target(names, lambda: db.execute("select count(*) from said").fetchone())
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
