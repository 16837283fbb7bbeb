"""One OTLP/HTTP request, and what its reply means."""

import codecs
import copy
import logging
from dataclasses import dataclass
from typing import Any

import httpx2
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from goldtrace._http import tls_context
from goldtrace_schemas.access import is_loopback
from goldtrace_schemas.retrying import retry_after

THREAD_NAME = "goldtrace-sender"
TIMEOUT = httpx2.Timeout(30, connect=3)


def _is_ours(thread_name: str | None) -> bool:
    return (thread_name or "").startswith("goldtrace-")


# An app that logs at INFO would otherwise get a line for every batch.
logging.getLogger("httpx2").addFilter(lambda record: not _is_ours(record.threadName))
# Or the first connection imports it, and a child forked just then can resolve no host name.
codecs.lookup("idna")


@dataclass(frozen=True)
class Reply:
    status: int | None  # None when there was no answer
    problem: str = ""
    rejected: int = 0
    retry_after: float = 0

    @property
    def accepted(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def retryable(self) -> bool:
        return self.status in (None, 429, 502, 503, 504)


class Collector:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self._url = httpx2.URL(url.strip().rstrip("/").removesuffix("/v1/traces"))
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise ValueError("GOLDTRACE_URL must look like http://127.0.0.1:4318.")
        self._shown = str(self._url.copy_with(userinfo=b""))
        self._headers = headers | {"Content-Type": "application/x-protobuf"}
        # Made once, on the app's thread. A process that exits while a background thread is loading
        # certificates dies in OpenSSL.
        self._tls = tls_context(self._url)
        # Made now, so that its lazy imports never run on the sender's thread during a fork.
        self._http: httpx2.Client | None = self._client()

    def _client(self) -> httpx2.Client:
        # A proxy named in the environment cannot reach this machine's loopback.
        local = is_loopback(self._url.host) and self._url.scheme == "http"
        return httpx2.Client(
            base_url=self._url,
            headers=self._headers,
            timeout=TIMEOUT,
            verify=self._tls,
            trust_env=not local,
        )

    def for_another_thread(self) -> "Collector":
        other = copy.copy(self)
        other.forget_connection()
        return other

    def ask(self, path: str, body: dict[str, str], timeout: float) -> Any:
        """A call to the JSON API, which raises unless it succeeds."""
        self._http = self._http or self._client()
        as_json = {"Content-Type": "application/json"}
        response = self._http.post(path, json=body, headers=as_json, timeout=timeout)
        if not response.is_success:
            raise ValueError(
                f"{self._shown} answered {response.status_code}: {response.text[:300]}"
            )
        return response.json()

    def forget_connection(self) -> None:
        self._http = None

    def close(self) -> None:
        if self._http:
            self._http.close()
        self._http = None

    def post(self, path: str, body: bytes) -> Reply:
        self._http = self._http or self._client()
        try:
            response = self._http.post(path, content=body)
        except httpx2.TransportError as error:
            return Reply(
                None,
                f"no answer from {self._shown} ({type(error).__name__}). "
                "Start `goldtrace serve` there, or correct GOLDTRACE_URL.",
            )
        status = response.status_code
        if response.is_success:
            return _success(status, response.content)
        problem = f"{self._shown} answered {status} {response.reason_phrase}."
        if status in (401, 403):
            problem += " Check GOLDTRACE_API_KEY and GOLDTRACE_PROJECT."
        return Reply(status, problem, retry_after=retry_after(response.headers) or 0)


def _success(status: int, body: bytes) -> Reply:
    try:
        # The reply to logs has the same field numbers.
        partial = ExportTraceServiceResponse.FromString(body).partial_success
    except DecodeError:
        return Reply(status)
    rejected = partial.rejected_spans
    return Reply(status, partial.error_message if rejected else "", rejected)
