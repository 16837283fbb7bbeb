"""Connecting to a ClickHouse server, which takes the same SQL as the embedded engine."""

from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, Field, FilePath, SecretStr

from goldtrace_schemas.errors import GoldtraceError, UnavailableError

if TYPE_CHECKING:
    from clickhouse_connect.driver import Client

# A query may hold searched text or a user's id, which no erasure could take out of a log.
UNLOGGED = {"log_queries": 0, "log_queries_cut_to_length": 24}
OLDEST_VERSION = (25, 8)

_DEFAULT_PORTS = {"http": 8123, "https": 8443}
_REFUSED_LOGIN = {"AUTHENTICATION_FAILED", "REQUIRED_PASSWORD", "UNKNOWN_USER", "WRONG_PASSWORD"}


class ClickHouseSettings(BaseModel):
    # A secret, because the URL may hold a password. The next three override its parts.
    clickhouse: SecretStr | None = None
    clickhouse_username: str | None = None
    clickhouse_password: SecretStr | None = None
    clickhouse_database: str | None = Field(None, min_length=1)
    clickhouse_ca_file: FilePath | None = None


def address(settings: ClickHouseSettings) -> str:
    """Where the store is, without credentials."""
    return "{interface}://{host}:{port}/{database}".format_map(_client_options(settings))


def connect_server(settings: ClickHouseSettings) -> "Client":
    """A client that threads may share, on a database that exists."""
    from clickhouse_connect.driver.exceptions import ClickHouseError, OperationalError

    try:
        return _open(_client_options(settings))
    except ClickHouseError as error:
        where = f"ClickHouse at {address(settings)}"
        if getattr(error, "name", None) in _REFUSED_LOGIN:
            raise GoldtraceError(
                f"{where} refused the login. "
                "Check GOLDTRACE_CLICKHOUSE_USERNAME and GOLDTRACE_CLICKHOUSE_PASSWORD."
            ) from error
        if isinstance(error, OperationalError):
            raise UnavailableError(
                f"No answer from {where} ({error}). GOLDTRACE_CLICKHOUSE must name its HTTP port; "
                "a private certificate authority needs GOLDTRACE_CLICKHOUSE_CA_FILE."
            ) from error
        if "Unknown identifier" in str(error):
            # The client cannot even greet such a server, so its version stays unknown.
            raise _too_old(where) from error
        raise UnavailableError(f"{where} cannot be used: {error}") from error


def _open(options: dict[str, Any]) -> "Client":
    from clickhouse_connect import get_client

    database = options.pop("database")
    client = get_client(**options)
    version = client.server_version or "0"
    if tuple(int(part) for part in version.split(".")[:2]) < OLDEST_VERSION:
        raise _too_old(f"ClickHouse {version}")
    named = {"name": database}
    # Asking first lets a user without the right to create databases use one made for it.
    if not client.command("EXISTS DATABASE {name:Identifier}", parameters=named):
        client.command("CREATE DATABASE IF NOT EXISTS {name:Identifier}", parameters=named)
    client.database = database
    return client


def _too_old(server: str) -> GoldtraceError:
    return GoldtraceError(
        f"{server} is too old: Goldtrace needs {'.'.join(map(str, OLDEST_VERSION))} or newer. "
        "Upgrade the server, or unset GOLDTRACE_CLICKHOUSE to use the embedded engine."
    )


def _client_options(settings: ClickHouseSettings) -> dict[str, Any]:
    try:
        url = urlsplit(settings.clickhouse.get_secret_value() if settings.clickhouse else "")
        port = url.port or _DEFAULT_PORTS.get(url.scheme)
        usable = url.scheme in _DEFAULT_PORTS and url.hostname and not (url.query or url.fragment)
    except ValueError:
        usable = False
    if not usable:
        raise GoldtraceError(
            "GOLDTRACE_CLICKHOUSE must look like http://host:8123/database or "
            "https://user:password@host:8443/database, with a password's symbols percent-encoded."
        )
    password = settings.clickhouse_password
    return {
        "interface": url.scheme,
        "host": f"[{url.hostname}]" if ":" in str(url.hostname) else url.hostname,
        "port": port,
        "username": settings.clickhouse_username or unquote(url.username or "default"),
        "password": password.get_secret_value() if password else unquote(url.password or ""),
        "database": settings.clickhouse_database or unquote(url.path.strip("/")) or "goldtrace",
        "ca_cert": settings.clickhouse_ca_file and str(settings.clickhouse_ca_file),
        "client_name": "goldtrace",
        "connect_timeout": 4,
        # A session allows one query at a time.
        "autogenerate_session_id": False,
        # On ClickHouse Cloud, makes every replica read what another has just written.
        "settings": {"select_sequential_consistency": 1, **UNLOGGED},
    }
