"""The API without a server: the same app, called directly, for as long as one command needs it."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
from anyio.from_thread import start_blocking_portal
from starlette.types import ASGIApp

from goldtrace.client.discovery import home_server
from goldtrace_collector.app import create_app
from goldtrace_collector.deletion.upkeep import finish_purges
from goldtrace_collector.home_lock import HomeHeldError
from goldtrace_collector.services import Services, open_services
from goldtrace_collector.settings import Role, load_settings
from goldtrace_collector.store.summaries import refresh_outdated
from goldtrace_schemas.access import OWNER_HEADER
from goldtrace_schemas.errors import GoldtraceError

logger = logging.getLogger(__name__)

_WAIT_SECONDS = 60


class _AppTransport(httpx2.BaseTransport):
    """Lets a blocking client call an ASGI app. No socket is opened."""

    def __init__(self, app: ASGIApp) -> None:
        self._transport = httpx2.ASGITransport(app)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        request.read()
        # The app gets a thread of its own, since the caller's may be running an event loop.
        with start_blocking_portal() as portal:
            return portal.call(self._call, request)

    async def _call(self, request: httpx2.Request) -> httpx2.Response:
        reply = await self._transport.handle_async_request(request)
        body = b"".join([chunk async for chunk in reply.aiter_raw()])
        return httpx2.Response(
            reply.status_code, headers=reply.headers, stream=httpx2.ByteStream(body)
        )


class AppClient(httpx2.Client):
    def __init__(self, app: ASGIApp) -> None:
        super().__init__(
            transport=_AppTransport(app), base_url="http://127.0.0.1", follow_redirects=True
        )
        self.app = app


@contextmanager
def open_home(home: Path) -> Iterator[httpx2.Client]:
    with ExitStack() as stack:
        try:
            yield _reach(home, stack)
        except RuntimeError as error:
            # Starlette wraps a refusal that comes after a streamed reply has begun.
            if isinstance(error.__cause__, GoldtraceError):
                raise error.__cause__ from None
            raise


def local_client(services: Services, *, pages: bool = True) -> httpx2.Client:
    """The owner's client, whose writes can be read as soon as they are answered."""
    client = AppClient(create_app(services, pages=pages))
    client.headers[OWNER_HEADER] = services.keys.owner_key

    def project_writes(response: httpx2.Response) -> None:
        if response.request.method != "GET" and response.is_success:
            _project(services)

    # Only servers project Kafka. A command in another folder would take spans into its own store.
    if not services.settings.kafka:
        _project(services, refresh=True)
        finish_purges(services)
        client.event_hooks["response"].append(project_writes)
    return client


def _project(services: Services, *, refresh: bool = False) -> None:
    """A failure here loses nothing, and must not keep out the commands that could mend it."""
    try:
        services.projector.catch_up()
        while refresh and refresh_outdated(services.store):
            pass
    except GoldtraceError as error:
        logger.warning("The latest events are safe in the log, but cannot be read yet. %s", error)


def _reach(home: Path, stack: ExitStack) -> httpx2.Client:
    settings = load_settings(home=home, role=Role.ALL)
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            services = stack.enter_context(open_services(settings, wait_seconds=0.3))
        except HomeHeldError:
            if server := home_server(home):
                return stack.enter_context(server.client())
            if time.monotonic() > deadline:
                raise
        else:
            return stack.enter_context(local_client(services, pages=False))
