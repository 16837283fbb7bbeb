"""One spelling for a host and its port."""

import os
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

Endpoint = tuple[str, int | None]  # without a port, any

_USUAL_PORTS = {"http": 80, "https": 443}
_THIS_MACHINE = ("", "127.0.0.1", "::1", "0.0.0.0", "::")


def endpoint_of(text: str) -> Endpoint:
    """Of a URL, `host` or `host:port`. Raises ValueError for anything else."""
    with suppress(ValueError):
        return plain_host(str(ip_address(text))), None
    parts = urlsplit(text if "://" in text else f"//{text}")
    if not parts.hostname:
        raise ValueError(text)
    return plain_host(parts.hostname), parts.port or _USUAL_PORTS.get(parts.scheme)


def plain_host(host: Any) -> str:
    name = os.fsdecode(host or "").lower().rstrip(".")
    return "localhost" if name in _THIS_MACHINE else name
