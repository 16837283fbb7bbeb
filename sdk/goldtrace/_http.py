"""What the span exporter and the API client share when they connect."""

import os
import ssl

import httpx2

from goldtrace_schemas.access import PROJECT_HEADER


def credentials(api_key: str | None = None, project: str | None = None) -> dict[str, str]:
    """The request headers that say who is calling."""
    headers = {}
    if key := (api_key or os.environ.get("GOLDTRACE_API_KEY", "")).strip():
        headers["Authorization"] = f"Bearer {key}"
    if project := (project or os.environ.get("GOLDTRACE_PROJECT", "")).strip():
        headers[PROJECT_HEADER] = project
    return headers


def tls_context(url: httpx2.URL | str) -> ssl.SSLContext:
    """Plain HTTP is spared the loading of every trusted certificate."""
    if httpx2.URL(url).scheme == "https":
        return httpx2.create_ssl_context()
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
