"""Other people's SDKs, told nothing but the collector's address."""

import os
import subprocess
import sys

import pytest
from opentelemetry.exporter.otlp.proto.grpc import log_exporter as grpc_logs
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc_traces
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http import log_exporter as http_logs
from opentelemetry.exporter.otlp.proto.http import trace_exporter as http_traces
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from tests.support.server import Server
from tests.traces.spans import chat

LEAD = "Chúng tôi cần 50 giấy phép. 我们在上海"

LANGFUSE_APP = """
import sys
from langfuse import get_client, observe, propagate_attributes

langfuse = get_client()

@observe(as_type="tool")
def lookup_company(domain):
    return {"employees": 240}

@observe(as_type="generation")
def classify(lead):
    langfuse.update_current_generation(
        model="gpt-4o-mini",
        input=[{"role": "user", "content": lead}],
        usage_details={"input": 97, "input_cached_tokens": 64, "output": 42},
    )
    return "hot"

@observe
def qualify(lead):
    with propagate_attributes(user_id="rep-1", session_id="chat-1", tags=["vip"]):
        print(langfuse.get_current_trace_id())
        return {"label": classify(lead), **lookup_company(domain="x.test")}

qualify(sys.argv[1])
langfuse.shutdown()
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("home"), "--grpc-port", 0) as server:
        yield server


def exporters(server, transport):
    if transport == "grpc":
        options = {"endpoint": server.grpc_address, "insecure": True}
        return grpc_traces.OTLPSpanExporter(**options), grpc_logs.OTLPLogExporter(**options)
    compression = Compression(transport)
    return (
        http_traces.OTLPSpanExporter(f"{server.url}/v1/traces", compression=compression),
        http_logs.OTLPLogExporter(f"{server.url}/v1/logs", compression=compression),
    )


@pytest.mark.parametrize("transport", ["none", "gzip", "deflate", "grpc"])
def test_opentelemetry_with_content_in_log_records(server, transport):
    span_exporter, log_exporter = exporters(server, transport)
    traces, logs = TracerProvider(shutdown_on_exit=False), LoggerProvider(shutdown_on_exit=False)
    traces.add_span_processor(SimpleSpanProcessor(span_exporter))
    logs.add_log_record_processor(SimpleLogRecordProcessor(log_exporter))
    tracer, logger = traces.get_tracer("app"), logs.get_logger("app")
    with (
        tracer.start_as_current_span("qualify") as root,
        tracer.start_as_current_span("chat", attributes=chat((120, 18))),
    ):
        logger.emit(event_name="gen_ai.user.message", body={"content": LEAD})
        logger.emit(event_name="gen_ai.choice", body={"message": {"content": '{"label": "hot"}'}})
    traces.shutdown()
    logs.shutdown()

    server.settle()
    trace = server.api.get(f"/traces/{root.get_span_context().trace_id:032x}")
    assert (trace["workflow"], trace["input"], trace["output"]) == (
        "qualify",
        LEAD,
        {"label": "hot"},
    )
    assert trace["replayable"]
    assert trace["cost_usd"] == pytest.approx(2.88e-5)


def test_the_langfuse_sdk(server):
    settings = {
        "LANGFUSE_BASE_URL": server.url,
        "LANGFUSE_HOST": server.url,
        "LANGFUSE_PUBLIC_KEY": "pk-unused",
        "LANGFUSE_SECRET_KEY": "sk-unused",
        "LANGFUSE_MEDIA_UPLOAD_ENABLED": "false",
        "NO_PROXY": "127.0.0.1",
    }
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("LANGFUSE")}
    app = subprocess.run(
        [sys.executable, "-P", "-c", LANGFUSE_APP, LEAD],
        env=inherited | settings,
        capture_output=True,
        text=True,
    )
    assert (app.returncode, app.stderr) == (0, "")

    server.settle()
    trace = server.api.get(f"/traces/{app.stdout.strip()}")
    assert trace["input"] == LEAD
    assert trace["output"] == {"label": "hot", "employees": 240}
    assert (trace["user"], trace["conversation"], trace["tags"]) == ("rep-1", "chat-1", ["vip"])
    assert trace["usage"] == {"input_tokens": 161, "output_tokens": 42, "cached_input_tokens": 64}
    (tool,) = trace["tool_calls"]
    assert (tool["arguments"], tool["result"]) == ({"domain": "x.test"}, {"employees": 240})
    assert trace["replayable"]
