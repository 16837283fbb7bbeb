"""OTLP/gRPC."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf.duration_pb2 import Duration
from google.rpc.error_details_pb2 import RetryInfo

from goldtrace_collector.ingest.admission import ANSWER_SECONDS, RETRY_SECONDS
from goldtrace_collector.ingest.http import rpc_code
from goldtrace_collector.ingest.intake import LOGS, TRACES, Intake, Signal
from goldtrace_collector.ingest.preparation import Export
from goldtrace_collector.keys.callers import identify
from goldtrace_collector.keys.keyring import Keyring
from goldtrace_schemas.api.operations import Scope
from goldtrace_schemas.characters import whole_characters
from goldtrace_schemas.errors import GoldtraceError, UnavailableError
from goldtrace_traces.otlp import PROTOBUF

_Export = Callable[[Iterator[bytes], grpc.ServicerContext], bytes]

_THREADS = 32
_STATUS_CODES: dict[object, grpc.StatusCode] = {code.value[0]: code for code in grpc.StatusCode}
_RETRY_INFO = RetryInfo(retry_delay=Duration(seconds=RETRY_SECONDS)).SerializeToString()


class _MakingRoom(grpc.ServerInterceptor):
    """Each call holds a thread until its body has come, so stalled calls could hold them all."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake

    def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        self._intake.admission.end_slow_uploads(if_over=_THREADS // 2)
        return continuation(handler_call_details)


def start_grpc(intake: Intake, keyring: Keyring, address: str) -> tuple[grpc.Server, int]:
    """The running server and its port. Raises `RuntimeError` if the address is taken."""
    exports: dict[str, _Export] = {
        "trace.v1.TraceService": _exporter(intake, keyring, TRACES),
        "logs.v1.LogsService": _exporter(intake, keyring, LOGS),
        "metrics.v1.MetricsService": _exporter(intake, keyring, None),
    }
    server = grpc.server(
        ThreadPoolExecutor(_THREADS, thread_name_prefix="grpc"),
        [
            grpc.method_handlers_generic_handler(
                f"opentelemetry.proto.collector.{service}",
                # The same on the wire as a unary call, but the key is checked before the body.
                {"Export": grpc.stream_unary_rpc_method_handler(export)},
            )
            for service, export in exports.items()
        ],
        # These run as a call arrives, before it waits for a thread.
        interceptors=[_MakingRoom(intake)],
        options=[
            ("grpc.max_receive_message_length", intake.admission.max_request_bytes),
            # By default a second server would bind the same port and take half the traffic.
            ("grpc.so_reuseport", 0),
        ],
    )
    port = server.add_insecure_port(address)
    server.start()
    return server, port


def _body(bodies: Iterator[bytes]) -> bytes:
    try:
        return next(bodies)
    except (StopIteration, grpc.RpcError) as error:
        raise UnavailableError("The request's body did not arrive whole. Send it again.") from error


def _project_of(context: grpc.ServicerContext, keyring: Keyring) -> str:
    metadata = context.invocation_metadata()
    claim = keyring.claim_in({name: value for name, value in metadata if isinstance(value, str)})
    caller = keyring.admit_at_once(claim, Scope.INGEST) or identify(
        keyring.current().result(ANSWER_SECONDS), claim, Scope.INGEST
    )
    return caller.project


def _exporter(intake: Intake, keyring: Keyring, signal: Signal | None) -> _Export:
    """Without a signal, it accepts and drops."""

    def export(bodies: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        try:
            with intake.admission.request() as hold:
                project = _project_of(context, keyring)
                with intake.admission.uploading(context.cancel):
                    body = _body(bodies)
                if signal is None:
                    return b""
                hold(len(body))
                accepted = intake.submit(Export(project, signal.decode, PROTOBUF, body))
                try:
                    return signal.reply(accepted.result(ANSWER_SECONDS)).SerializeToString()
                finally:
                    accepted.cancel()
        except GoldtraceError as error:
            if isinstance(error, UnavailableError):
                context.set_trailing_metadata((("google.rpc.retryinfo-bin", _RETRY_INFO),))
            context.abort(_STATUS_CODES[rpc_code(error)], whole_characters(str(error)))

    return export
