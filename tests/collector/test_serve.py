"""`goldtrace serve` as a process, with real exporters."""

import socket
from contextlib import closing

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from goldtrace_collector.in_process import open_home
from goldtrace_collector.log.base import Stream
from goldtrace_collector.log.sqlite import SqliteLog
from goldtrace_collector.services import LOG_FILE
from goldtrace_schemas.home import SERVER_URL_FILE
from tests.support.cli import invoke, invoke_json
from tests.support.server import Server
from tests.support.spans import PROTOBUF, otlp_body, trace_id, trace_spans

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    limit = {"GOLDTRACE_MAX_REQUEST_MIB": "6"}
    with Server(tmp_path_factory.mktemp("home"), "--grpc-port", 0, env=limit) as started:
        yield started


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_the_opentelemetry_exporters(server, transport):
    if transport == "http":
        exporter = over_http.OTLPSpanExporter(
            f"{server.url}/v1/traces", compression=Compression.Deflate, timeout=60
        )
    else:
        exporter = over_grpc.OTLPSpanExporter(
            server.grpc_address, insecure=True, compression=grpc.Compression.Gzip, timeout=60
        )
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    document = "past gRPC's default limit " * 200_000
    with provider.get_tracer("test").start_as_current_span(transport) as span:
        span.set_attribute("document", document)
    provider.shutdown()
    server.settle()
    trace = server.api.get(f"/traces/{span.get_span_context().trace_id:032x}")
    assert trace["spans"][0]["attributes"] == {"document": document}


@pytest.mark.parametrize(
    ("size", "code"),
    [(1, grpc.StatusCode.INVALID_ARGUMENT), (7 * 2**20, grpc.StatusCode.RESOURCE_EXHAUSTED)],
)
def test_grpc_refusals(server, size, code):
    with (
        grpc.insecure_channel(server.grpc_address) as channel,
        pytest.raises(grpc.RpcError) as refusal,
    ):
        channel.unary_unary(EXPORT)(b"\xff" * size, compression=grpc.Compression.Gzip)
    assert refusal.value.code() == code


def test_commands_reach_the_server_that_holds_the_home(server, monkeypatch):
    server.http.post("/v1/traces", content=otlp_body(trace_spans(1)), headers=PROTOBUF)
    server.settle()
    monkeypatch.setenv("GOLDTRACE_HOME", str(server.home))
    assert invoke_json("traces", "show", trace_id(1))["input"] == "hello"
    with open_home(server.home) as http:
        assert str(http.base_url) == server.url


def test_a_second_server_names_the_one_that_holds_the_home(server, monkeypatch):
    monkeypatch.setenv("GOLDTRACE_HOME", str(server.home))
    result = invoke("serve", "--port", 0)
    assert result.exit_code == 2
    assert f"held by the server at {server.url}" in result.stderr
    assert (server.home / SERVER_URL_FILE).read_text() == server.url


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = invoke("serve", "--port", port)
    assert result.exit_code == 2
    assert f"127.0.0.1:{port}: it is in use" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--role", "receiver"], "--kafka and --clickhouse"),
        (["--port", "70000"], "port"),
    ],
)
def test_unusable_options_are_explained(arguments, words):
    result = invoke("serve", *arguments)
    assert result.exit_code == 2
    assert words in result.stderr


def test_sigterm_drains_and_lets_go_of_the_home(home):
    with Server(home) as stopping:
        assert stopping.grpc_address is None
        body = otlp_body(span for number in range(1, 1001) for span in trace_spans(number))
        assert stopping.http.post("/v1/traces", content=body, headers=PROTOBUF).is_success
        assert stopping.stop() == 0
    assert not (home / SERVER_URL_FILE).exists()
    with closing(SqliteLog(home / LOG_FILE)) as log:
        assert log.lag(Stream.SPANS) == 0
    with open_home(home) as http:
        assert http.get("/api/v1/status").json() == {"spans": 3000, "traces": 1000, "lag": 0}
