"""The one way that commands reach stored data, whether or not a server is running."""

import hmac
import ipaddress
import os
import secrets
import ssl
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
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

PROJECT_HEADER = "Goldtrace-Project"
OWNER_HEADER = "Goldtrace-Owner"
# A server keeps its owner key in this file of the home, which no other user may read.
OWNER_KEY_FILE = "server.key"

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


def credentials(api_key: str | None = None, project: str | None = None) -> dict[str, str]:
    """The request headers that say who is calling."""
    headers = {}
    if key := (api_key or os.environ.get("GOLDTRACE_API_KEY", "")).strip():
        headers["Authorization"] = f"Bearer {key}"
    if project := (project or os.environ.get("GOLDTRACE_PROJECT", "")).strip():
        headers[PROJECT_HEADER] = project
    return headers


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def tls_context(url: httpx2.URL | str) -> ssl.SSLContext:
    """Plain HTTP is spared the loading of every trusted certificate."""
    if httpx2.URL(url).scheme == "https":
        return httpx2.create_ssl_context()
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def owner_proof(owner_key: str, challenge: str) -> str:
    return hmac.new(owner_key.encode(), challenge.encode(), "sha256").hexdigest()


@dataclass(frozen=True)
class Server:
    url: str
    # Given only if this is the server of our own home.
    owner_key: str | None = field(default=None, repr=False)

    def client(self) -> httpx2.Client:
        # A proxy named in the environment would be handed the keys, and cannot reach us anyway.
        direct = self.owner_key is not None or is_loopback(httpx2.URL(self.url).host)
        tls = tls_context(self.url)
        return httpx2.Client(
            base_url=self.url,
            headers={OWNER_HEADER: self.owner_key} if self.owner_key else None,
            timeout=_TIMEOUT,
            verify=tls,
            transport=httpx2.HTTPTransport(verify=tls) if direct else None,
        )


def home_server(home: Path) -> Server | None:
    """The running server that announced itself in this home.

    One that was killed leaves its files behind, and anything may have its port by now. So what
    answers there must first show that it knows the owner key.
    """
    challenge = secrets.token_hex(16)
    try:
        url, key = ((home / name).read_text().strip() for name in (SERVER_URL_FILE, OWNER_KEY_FILE))
        # A server opens its port a moment before it answers, and may be busy.
        reply = httpx2.get(
            f"{url}/api/v1/session/proof",
            params={"challenge": challenge},
            timeout=httpx2.Timeout(10, connect=5),
            verify=tls_context(url),
            trust_env=False,
        )
        proven = reply.json() == {"proof": owner_proof(key, challenge)}
    except (OSError, ValueError, httpx2.HTTPError, httpx2.InvalidURL):
        return None
    return Server(url, key) if proven else None


def _find_server() -> Server | None:
    configured = os.environ.get("GOLDTRACE_URL", "").strip()
    if not configured:
        return home_server(home_path())
    try:
        url = httpx2.URL(configured)
    except httpx2.InvalidURL as error:
        raise GoldtraceError(
            f"GOLDTRACE_URL must look like http://127.0.0.1:4318 ({error})."
        ) from error
    if is_loopback(url.host) and (own := home_server(home_path())):
        announced = httpx2.URL(own.url)
        if url.port == announced.port and url.host in (announced.host, "localhost"):
            return own
    return Server(configured)


def server_url() -> str | None:
    """GOLDTRACE_URL, else the address of the server that holds the home, if one does."""
    server = _find_server()
    return server.url if server else None


@contextmanager
def connect() -> Iterator[Api]:
    """Keep the block short: with no server, it holds the home against every other command."""
    headers = credentials()
    if not all(value.isascii() and value.isprintable() for value in headers.values()):
        raise GoldtraceError(
            "GOLDTRACE_API_KEY or GOLDTRACE_PROJECT has a character that neither may have. "
            "Copy it again."
        )
    server = _find_server()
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
