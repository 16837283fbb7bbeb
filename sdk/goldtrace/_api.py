"""The one way that commands reach stored data, whether or not a server is running."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from typing import Any

import httpx2

from goldtrace_schemas.errors import (
    ConflictError,
    GoldtraceError,
    NotAllowedError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from goldtrace_schemas.home import SERVER_URL_FILE, home_path

_ERRORS: dict[int, type[GoldtraceError]] = {
    401: NotAllowedError,
    403: NotAllowedError,
    404: NotFoundError,
    409: ConflictError,
    413: TooLargeError,
    429: UnavailableError,
    503: UnavailableError,
}
_TIMEOUT = httpx2.Timeout(300, connect=5)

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


def credentials() -> dict[str, str]:
    """The request headers that say who is calling."""
    headers = {}
    if key := os.environ.get("GOLDTRACE_API_KEY"):
        headers["Authorization"] = f"Bearer {key}"
    if project := os.environ.get("GOLDTRACE_PROJECT"):
        headers["Goldtrace-Project"] = project
    return headers


def server_url() -> str | None:
    """GOLDTRACE_URL, else the address of the server that holds the home, if one does."""
    if configured := os.environ.get("GOLDTRACE_URL"):
        return configured
    try:
        announced = (home_path() / SERVER_URL_FILE).read_text().strip()
        # A server that was killed leaves its file behind.
        httpx2.get(f"{announced}/healthz", timeout=5, trust_env=False)
    except (OSError, httpx2.TransportError):
        return None
    return announced


@contextmanager
def connect() -> Iterator[Api]:
    """Keep the block short: with no server, it holds the home against every other command."""
    if url := server_url():
        with httpx2.Client(base_url=url, headers=credentials(), timeout=_TIMEOUT) as http:
            yield Api(http)
        return
    try:
        open_home = entry_points(group="goldtrace.home")["embedded"].load()
    except ModuleNotFoundError as error:
        raise GoldtraceError(f"This needs the Goldtrace server. {SERVER_EXTRA_HINT}") from error
    with open_home(home_path()) as http:
        http.headers.update(credentials())
        yield Api(http)
