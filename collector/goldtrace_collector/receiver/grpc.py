"""OTLP/gRPC."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf.duration_pb2 import Duration
from google.rpc.error_details_pb2 import RetryInfo

from goldtrace_collector.api.access import DEFAULT_PROJECT
from goldtrace_collector.receiver.http import rpc_code
from goldtrace_collector.receiver.intake import (
    ANSWER_SECONDS,
    LOGS,
    RETRY_SECONDS,
    TRACES,
    Intake,
    Signal,
)
from goldtrace_collector.span_events import storable
from goldtrace_schemas.errors import GoldtraceError, UnavailableError
from goldtrace_schemas.otlp import PROTOBUF

_Export = Callable[[bytes, grpc.ServicerContext], bytes]

_THREADS = 32
_STATUS_CODES: dict[object, grpc.StatusCode] = {code.value[0]: code for code in grpc.StatusCode}
_RETRY_INFO = RetryInfo(retry_delay=Duration(seconds=RETRY_SECONDS)).SerializeToString()


def start_grpc(intake: Intake, address: str) -> tuple[grpc.Server, int]:
    """The running server and its port. Raises `RuntimeError` if the address is taken."""
    exports: dict[str, _Export] = {
        "trace.v1.TraceService": _exporter(intake, TRACES),
        "logs.v1.LogsService": _exporter(intake, LOGS),
        "metrics.v1.MetricsService": lambda body, context: b"",
    }
    server = grpc.server(
        ThreadPoolExecutor(_THREADS, thread_name_prefix="grpc"),
        [
            grpc.method_handlers_generic_handler(
                f"opentelemetry.proto.collector.{service}",
                {"Export": grpc.unary_unary_rpc_method_handler(export)},
            )
            for service, export in exports.items()
        ],
        options=[
            ("grpc.max_receive_message_length", intake.max_request_bytes),
            # By default a second server would bind the same port and take half the traffic.
            ("grpc.so_reuseport", 0),
        ],
    )
    port = server.add_insecure_port(address)
    server.start()
    return server, port


def _exporter(intake: Intake, signal: Signal) -> _Export:
    def export(body: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            with intake.request() as hold:
                hold(len(body))
                accepted = intake.submit(DEFAULT_PROJECT, signal, lambda: body, PROTOBUF)
                try:
                    return accepted.result(ANSWER_SECONDS).SerializeToString()
                finally:
                    accepted.cancel()
        except GoldtraceError as error:
            if isinstance(error, UnavailableError):
                context.set_trailing_metadata((("google.rpc.retryinfo-bin", _RETRY_INFO),))
            context.abort(_STATUS_CODES[rpc_code(error)], storable(str(error)))

    return export
