"""Finding the server: the one that is configured, else the one that holds this home."""

import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path

import httpx2

from goldtrace._http import tls_context
from goldtrace_schemas.access import OWNER_HEADER, OWNER_KEY_FILE, is_loopback, owner_proof
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.home import SERVER_URL_FILE, home_path

_TIMEOUT = httpx2.Timeout(300, connect=5)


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


def find_server(address: str | None = None) -> Server | None:
    configured = (address or os.environ.get("GOLDTRACE_URL", "")).strip()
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
    server = find_server()
    return server.url if server else None
