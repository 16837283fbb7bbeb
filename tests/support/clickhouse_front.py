"""A STAND-IN for a ClickHouse server: the real engine (chDB) behind a thin HTTP front.

It speaks as much of the HTTP interface as clickhouse-connect uses. Its logins and TLS are its
own, so they show what the client sends and not what a server accepts. Set
GOLDTRACE_TEST_CLICKHOUSE_URL to run the tests that take `clickhouse` on a real server instead.
"""

import base64
import os
import re
import ssl
import subprocess
import sys
import tempfile
import uuid
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support.certificates import loopback_certificate
from tests.support.requirements import free_port

USERNAME, PASSWORD = "goldtrace", "p@ss/word"

_INSERT = re.compile(rb"(INSERT INTO [^\n]+?) FORMAT (\w+)\n")
_MUTATION_WITH_SUBQUERY = re.compile(r"ALTER TABLE .*\(SELECT ", re.DOTALL)
_FORMAT = re.compile(r"\s+FORMAT (\w+)\s*$")


class Front:
    """Runs in a process of its own, since a process can open only one chDB directory."""

    def __init__(self, directory, chdb=None):
        """`chdb` is a folder with another release of the engine."""
        self._env = chdb and os.environ | {"PYTHONPATH": str(chdb)}
        self.directory = Path(directory)
        self.port, self.tls_port = free_port(), free_port()
        self.url = f"http://{USERNAME}:p%40ss%2Fword@127.0.0.1:{self.port}"
        self.certificate, _ = loopback_certificate(self.directory)
        self._process = None

    def start(self):
        if self._process:
            return
        arguments = [str(value) for value in (self.directory, self.port, self.tls_port)]
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, *arguments],
            cwd=Path(__file__).parents[2],
            stdout=subprocess.PIPE,
            env=self._env,
        )
        assert self._process.stdout.readline() == b"listening\n"

    def close(self):
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


@pytest.fixture(scope="package")
def clickhouse_front(tmp_path_factory):
    with closing(Front(tmp_path_factory.mktemp("clickhouse"))) as front:
        front.start()
        yield front


@pytest.fixture
def clickhouse(request):
    with fresh_database(request) as settings:
        yield settings


@contextmanager
def fresh_database(request):
    """Keyword arguments for `Settings`, with a database that no other test uses."""
    from goldtrace_collector.store.server import ClickHouseSettings, connect_server

    url = os.environ.get("GOLDTRACE_TEST_CLICKHOUSE_URL")
    settings = {
        "clickhouse": url or request.getfixturevalue("clickhouse_front").url,
        "clickhouse_database": f"test_{uuid.uuid4().hex[:8]}",
    }
    yield settings
    with closing(connect_server(ClickHouseSettings(**settings))) as client:
        client.command(f"DROP DATABASE {settings['clickhouse_database']}")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    _connection = None

    def do_POST(self):
        body = self._body()
        login = base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
        try:
            if self.headers["Authorization"] != f"Basic {login}":
                raise RuntimeError("Code: 516. Authentication failed. (AUTHENTICATION_FAILED)")
            status, reply = 200, self._run(dict(parse_qsl(urlsplit(self.path).query)), body)
        except RuntimeError as error:
            status, reply = 500, str(error).encode()
        self.send_response(status)
        if status != 200 and (code := re.search(rb"Code: (\d+)", reply)):
            self.send_header("X-ClickHouse-Exception-Code", code[1].decode())
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def finish(self):
        if self._connection:
            self._connection.close()
        super().finish()

    def log_message(self, *_):
        pass

    def _run(self, options, body):
        import chdb

        self._connection = self._connection or chdb.connect(self.server.engine_path)
        query = self._connection.query
        query(f"USE `{options.get('database', 'default')}`")
        if "query" in options:
            body = options["query"].encode() + b"\n" + body
        if insert := _INSERT.match(body):
            with tempfile.NamedTemporaryFile() as rows:
                rows.write(body[insert.end() :])
                rows.flush()
                query(f"{insert[1].decode()} FROM INFILE '{rows.name}' FORMAT {insert[2].decode()}")
            return b""
        sql = body.decode()
        # As on the replicated tables of a managed service.
        if _MUTATION_WITH_SUBQUERY.match(sql) and "allow_nondeterministic_mutations = 1" not in sql:
            raise RuntimeError("Code: 36. A mutation has a subquery. (BAD_ARGUMENTS)")
        named = _FORMAT.search(sql)
        bound = {key[6:]: value for key, value in options.items() if key.startswith("param_")}
        return query(_FORMAT.sub("", sql), named[1] if named else "TSV", params=bound).bytes()

    def _body(self):
        import lz4.frame

        if self.headers["Transfer-Encoding"] == "chunked":
            parts = []
            while size := int(self.rfile.readline(), 16):
                parts.append(self.rfile.read(size + 2)[:-2])
            self.rfile.readline()
        else:
            parts = [self.rfile.read(int(self.headers["Content-Length"] or 0))]
        if self.headers["Content-Encoding"] == "lz4":
            parts = [lz4.frame.decompress(part) for part in parts]
        return b"".join(parts)


def _serve(directory, port, tls_port):
    import chdb

    ThreadingHTTPServer.engine_path = f"{directory}/data"
    ThreadingHTTPServer.request_queue_size = 128
    plain, secure = (ThreadingHTTPServer(("127.0.0.1", int(p)), _Handler) for p in (port, tls_port))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{directory}/certificate.pem", f"{directory}/key.pem")
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    with closing(chdb.connect(plain.engine_path)):
        Thread(target=secure.serve_forever, daemon=True).start()
        print("listening", flush=True)
        plain.serve_forever()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
