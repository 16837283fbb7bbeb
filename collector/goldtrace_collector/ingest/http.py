"""OTLP/HTTP: reading a request's body, and answering in its content type."""

import asyncio
import zlib
from collections.abc import Callable
from contextlib import suppress

from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from goldtrace_collector.ingest.admission import ANSWER_SECONDS, Admission, refusal_headers
from goldtrace_collector.ingest.intake import Intake, Signal
from goldtrace_collector.ingest.preparation import Export
from goldtrace_schemas.characters import whole_characters
from goldtrace_schemas.errors import GoldtraceError, UnavailableError
from goldtrace_traces.otlp import JSON, PROTOBUF

_RPC_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    429: code_pb2.UNAVAILABLE,
    503: code_pb2.UNAVAILABLE,
}

_WINDOW_BITS = {"gzip": zlib.MAX_WBITS | 16, "deflate": zlib.MAX_WBITS}
_SLICE_BYTES = 4096
_UPLOAD_SECONDS = 60


class UnsupportedEncodingError(GoldtraceError):
    status = 415


async def export(request: Request, intake: Intake, project: str, signal: Signal) -> Response:
    admission = intake.admission
    try:
        with admission.request() as hold:
            content_type, encoding = _media_type(request), _encoding(request)
            body = await read_body(request, admission, hold)
            async with asyncio.timeout(ANSWER_SECONDS):
                if encoding:
                    body = await asyncio.to_thread(_decompress, body, encoding, admission, hold)
                accepted = intake.submit(Export(project, signal.decode, content_type, body))
                return reply(request, signal.reply(await asyncio.wrap_future(accepted)))
    except GoldtraceError as error:
        return refuse(request, error)


def refuse(request: Request, error: GoldtraceError) -> Response:
    status = Status(code=rpc_code(error), message=whole_characters(str(error)))
    response = reply(request, status, error.status)
    response.headers.update(refusal_headers(error))
    return response


def rpc_code(error: GoldtraceError) -> int:
    return int(_RPC_CODES.get(error.status, code_pb2.INVALID_ARGUMENT))


def reply(request: Request, message: Message, status: int = 200) -> Response:
    if _media_type(request) == JSON:
        return Response(MessageToJson(message, indent=None), status, media_type=JSON)
    return Response(message.SerializeToString(), status, media_type=PROTOBUF)


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _encoding(request: Request) -> str | None:
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if encoding in ("", "identity"):
        return None
    if encoding not in _WINDOW_BITS:
        raise UnsupportedEncodingError(
            f"Content-Encoding {encoding} is not read. Use gzip or deflate."
        )
    return encoding


async def read_body(request: Request, admission: Admission, hold: Callable[[int], None]) -> bytes:
    """Only bytes that have arrived are held, so a client that stalls takes no room by promising."""
    admission.require_size(int(request.headers.get("content-length", 0)))
    loop, chunks, size = asyncio.get_running_loop(), [], 0

    def expire() -> None:
        with suppress(RuntimeError):  # The body has arrived meanwhile.
            timeout.reschedule(0)

    try:
        async with asyncio.timeout(_UPLOAD_SECONDS) as timeout:
            with admission.uploading(lambda: loop.call_soon_threadsafe(expire)):
                async for chunk in request.stream():
                    admission.require_size(size := size + len(chunk))
                    hold(len(chunk))
                    chunks.append(chunk)
    except (ClientDisconnect, TimeoutError) as error:
        raise UnavailableError("The request's body did not arrive whole. Send it again.") from error
    return b"".join(chunks)


def _decompress(
    raw: bytes, encoding: str, admission: Admission, hold: Callable[[int], None]
) -> bytes:
    """A slice at a time, so that a small body cannot swell far past the limit."""
    inflater = zlib.decompressobj(_WINDOW_BITS[encoding])
    parts, size = [], 0
    try:
        for start in range(0, len(raw), _SLICE_BYTES):
            pending = raw[start : start + _SLICE_BYTES]
            while pending:
                if inflater.eof:  # gzip allows several members, one after another
                    inflater = zlib.decompressobj(_WINDOW_BITS[encoding])
                parts.append(inflater.decompress(pending))
                size += len(parts[-1])
                admission.require_size(size)
                hold(len(parts[-1]))
                pending = inflater.unused_data
        if raw and not inflater.eof:
            raise zlib.error("it is cut short")
    except zlib.error as error:
        raise GoldtraceError(
            f"The body is not valid {encoding} ({error}). Check the Content-Encoding header."
        ) from error
    return b"".join(parts)
