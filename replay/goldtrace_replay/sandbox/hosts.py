"""One spelling for a host and its port, and whether a list of them holds one."""

import os
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

Endpoint = tuple[str, int | None]  # without a port, any

_USUAL_PORTS = {"http": 80, "https": 443}
_THIS_MACHINE = ("", "127.0.0.1", "::1", "0.0.0.0", "::")


def endpoint_of(text: str) -> Endpoint:
    """Read a URL, `host` or `host:port`. Raises ValueError for anything else."""
    with suppress(ValueError):
        return plain_host(str(ip_address(text))), None
    parts = urlsplit(text if "://" in text else f"//{text}")
    if not parts.hostname:
        raise ValueError(text)
    return plain_host(parts.hostname), parts.port or _USUAL_PORTS.get(parts.scheme)


def plain_host(host: Any) -> str:
    name = os.fsdecode(host or "").lower().rstrip(".").removeprefix("::ffff:")
    return "localhost" if name in _THIS_MACHINE else name


def is_among(endpoints: Iterable[Endpoint], names: Iterable[str], port: int | None) -> bool:
    """Say whether an endpoint, which may be a pattern, has one of a host's names and its port."""
    return any(
        fnmatchcase(name, pattern) and (not port or allowed_port in (None, port))
        for pattern, allowed_port in endpoints
        for name in names
    )


def address_of(host: str, port: int | None) -> str:
    """Write an endpoint as `allow_hosts` takes it."""
    if not port:
        return host
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
