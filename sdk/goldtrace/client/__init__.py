"""The one way that commands reach stored data, whether or not a server is running."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.metadata import entry_points
from typing import Any

import httpx2

from goldtrace._http import credentials
from goldtrace._http import tls_context as tls_context
from goldtrace.client.discovery import Server as Server
from goldtrace.client.discovery import find_server
from goldtrace.client.discovery import home_server as home_server
from goldtrace.client.discovery import server_url as server_url
from goldtrace_schemas.access import OWNER_HEADER as OWNER_HEADER
from goldtrace_schemas.access import OWNER_KEY_FILE as OWNER_KEY_FILE
from goldtrace_schemas.access import PROJECT_HEADER as PROJECT_HEADER
from goldtrace_schemas.access import is_loopback as is_loopback
from goldtrace_schemas.access import owner_proof as owner_proof
from goldtrace_schemas.errors import (
    ConflictError,
    GoldtraceError,
    NotAllowedError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from goldtrace_schemas.home import SERVER_URL_FILE as SERVER_URL_FILE
from goldtrace_schemas.home import home_path

_ERRORS: dict[int, type[GoldtraceError]] = {
    401: NotAllowedError,
    403: NotAllowedError,
    404: NotFoundError,
    409: ConflictError,
    413: TooLargeError,
    429: UnavailableError,
    502: UnavailableError,
    503: UnavailableError,
    504: UnavailableError,
}

SERVER_EXTRA_HINT = (
    "Install the server extra (pip install '.[server]' in a Goldtrace checkout), "
    "or set GOLDTRACE_URL to a running server."
)


class Api:
    """Paths are relative to `/api/v1`. A refusal is raised as the server's own error."""

    def __init__(self, http: httpx2.Client) -> None:
        self.http = http

    def get(self, path: str, **params: Any) -> Any:
        given = {name: value for name, value in params.items() if value is not None}
        return self.request("GET", f"/api/v1{path}", params=given).json()

    def post(self, path: str, body: Any = None) -> Any:
        return self.request("POST", f"/api/v1{path}", json=body).json()

    def delete(self, path: str, **params: Any) -> Any:
        return self.request("DELETE", f"/api/v1{path}", params=params).json()

    def request(self, method: str, full_path: str, **options: Any) -> httpx2.Response:
        try:
            response = self.http.request(method, full_path, **options)
        except httpx2.TransportError as error:
            raise UnavailableError(
                f"No answer from {self.http.base_url} ({error}). "
                "Start `goldtrace serve` there, or correct GOLDTRACE_URL."
            ) from error
        if not response.is_success:
            raise _ERRORS.get(response.status_code, GoldtraceError)(_refusal(response))
        return response


def _refusal(response: httpx2.Response) -> str:
    try:
        return str(response.json()["error"])
    except (ValueError, KeyError, TypeError):
        return f"{response.request.url} answered {response.status_code} {response.reason_phrase}."


@contextmanager
def connect() -> Iterator[Api]:
    """Keep the block short: with no server, it holds the home against every other command."""
    headers = credentials()
    if not all(value.isascii() and value.isprintable() for value in headers.values()):
        raise GoldtraceError(
            "GOLDTRACE_API_KEY or GOLDTRACE_PROJECT has a character that neither may have. "
            "Copy it again."
        )
    server = find_server()
    with server.client() if server else _open_home() as http:
        http.headers.update(headers)
        yield Api(http)


def _open_home() -> AbstractContextManager[httpx2.Client]:
    try:
        open_home = entry_points(group="goldtrace.home")["embedded"].load()
    except ModuleNotFoundError as error:
        raise GoldtraceError(f"This needs the Goldtrace server. {SERVER_EXTRA_HINT}") from error
    opened: AbstractContextManager[httpx2.Client] = open_home(home_path())
    return opened
