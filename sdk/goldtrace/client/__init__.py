"""The typed client of the HTTP API, for Goldtrace's own commands and for scripts and notebooks.

`connect` finds the server, or opens the home inside this process if none runs, and yields a
`Client`. Each attribute of the client covers one part of the API, and parses its replies into the
models of `goldtrace_schemas.api`. A refusal is raised as a `GoldtraceError` or a subclass of it.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.metadata import entry_points

import httpx2

from goldtrace._http import credentials
from goldtrace.client.api import Api
from goldtrace.client.canaries import Canaries
from goldtrace.client.datasets import Datasets
from goldtrace.client.discovery import find_server
from goldtrace.client.operations import Keys, Operations
from goldtrace.client.reviews import Queue, Reviews
from goldtrace.client.runs import Runs
from goldtrace.client.traces import Traces
from goldtrace_schemas.errors import (
    ConflictError,
    GoldtraceError,
    NotAllowedError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from goldtrace_schemas.home import home_path

__all__ = [
    "Client",
    "ConflictError",
    "GoldtraceError",
    "NotAllowedError",
    "NotFoundError",
    "TooLargeError",
    "UnavailableError",
    "connect",
]

SERVER_EXTRA_HINT = (
    "Install the server extra (pip install '.[server]' in a Goldtrace checkout), "
    "or set GOLDTRACE_URL to a running server."
)


class Client:
    """One project's data. Get one from `connect`.

    `queue`, `keys` and `operations` use routes that change between releases, so they need a
    server of this release.
    """

    def __init__(self, http: httpx2.Client) -> None:
        api = Api(http)
        self.traces = Traces(api)
        self.reviews = Reviews(api)
        self.datasets = Datasets(api)
        self.runs = Runs(api)
        self.canaries = Canaries(api)
        self.queue = Queue(api)
        self.keys = Keys(api)
        self.operations = Operations(api)


@contextmanager
def connect(
    url: str | None = None, *, api_key: str | None = None, project: str | None = None
) -> Iterator[Client]:
    """Open a client. The defaults are GOLDTRACE_URL, GOLDTRACE_API_KEY and GOLDTRACE_PROJECT.

    With no URL it uses the server that holds the home. If none runs, it opens the home itself and
    holds it against every command until the block ends, so keep such a block short.
    """
    headers = credentials(api_key, project)
    if not all(value.isascii() and value.isprintable() for value in headers.values()):
        raise GoldtraceError(
            "GOLDTRACE_API_KEY or GOLDTRACE_PROJECT has a character that neither may have. "
            "Copy it again."
        )
    server = find_server(url)
    with server.client() if server else _open_home() as http:
        http.headers.update(headers)
        yield Client(http)


def _open_home() -> AbstractContextManager[httpx2.Client]:
    try:
        open_home = entry_points(group="goldtrace.home")["embedded"].load()
    except ModuleNotFoundError as error:
        raise GoldtraceError(f"This needs the Goldtrace server. {SERVER_EXTRA_HINT}") from error
    opened: AbstractContextManager[httpx2.Client] = open_home(home_path())
    return opened
