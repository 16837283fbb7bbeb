"""What a request must pass before its route sees it, or its body is read."""

from collections.abc import Iterator
from typing import Any

from fastapi import Request, Response
from fastapi.dependencies.models import Dependant
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from goldtrace_collector.api.access import Need, current_keys, keyring_of
from goldtrace_collector.api.responses import refusal
from goldtrace_collector.ingest.admission import refusal_headers
from goldtrace_schemas.access import is_loopback
from goldtrace_schemas.errors import GoldtraceError, NotAllowedError, TooLargeError
from goldtrace_schemas.json_size import require_few_values

MAX_ANONYMOUS_BYTES = 4096
MAX_BODY_VALUES = 2_000_000

# No web site can own these, and containers on a desktop reach its loopback by the last two.
_LOCAL_NAMES = (".localhost", ".docker.internal", ".containers.internal")


class Guard:
    def __init__(self, app: ASGIApp, max_body_bytes: int) -> None:
        self._app = app
        self._max_body_bytes = max_body_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope)
        app = await refusal_of_origin(request) or self._app
        await app(scope, self._admitting_first(request, receive), send)

    def _admitting_first(self, request: Request, receive: Receive) -> Receive:
        """FastAPI reads a JSON body whole before it asks who is calling. This asks first.

        A route that streams its body has its caller by then, and a limit of its own.
        """
        size, chunks = 0, []

        async def guarded() -> Message:
            nonlocal size
            route: Any = request.scope.get("route")
            if not getattr(route, "body_field", None):
                return await receive()
            try:
                callers = [await need(request) for need in needs_of(route.dependant)]
                limit = self._max_body_bytes if callers else MAX_ANONYMOUS_BYTES
                _require_size(int(request.headers.get("content-length", 0)), limit)
                message = await receive()
                size += len(message.get("body", b""))
                _require_size(size, limit)
                chunks.append(message.get("body", b""))
                if not message.get("more_body"):
                    body = b"".join(chunks)
                    chunks.clear()
                    require_few_values(body, "The body", MAX_BODY_VALUES)
            except GoldtraceError as error:
                # FastAPI would turn any other kind into a 400.
                raise HTTPException(error.status, str(error), refusal_headers(error)) from error
            return message

        return guarded


async def refusal_of_origin(request: Request) -> Response | None:
    """Give the answer to a request that another web site made a browser send, or else None."""
    try:
        _refuse_other_origins(request)
        await _refuse_rebound_hosts(request)
    except GoldtraceError as error:
        return refusal(error)
    return None


def needs_of(dependant: Dependant) -> Iterator[Need]:
    for dependency in dependant.dependencies:
        if isinstance(dependency.call, Need):
            yield dependency.call
        yield from needs_of(dependency)


def _require_size(size: int, limit: int) -> None:
    if size <= limit:
        return
    if limit == MAX_ANONYMOUS_BYTES:
        raise TooLargeError(f"The body is over the limit of {limit:,} bytes.")
    raise TooLargeError(
        f"The body is over the limit of {limit // 2**20} MiB. "
        "Send less at once, or raise GOLDTRACE_MAX_REQUEST_MIB on the server."
    )


def _refuse_other_origins(request: Request) -> None:
    """Browsers say where a request comes from, in headers that a page cannot set."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        follows_a_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        # Another port of this host is "same-site", and gets our cookie, but is another origin.
        allowed = site in ("same-origin", "none") or follows_a_link
    elif origin := headers.get("origin"):
        allowed = origin.lower().partition("://")[2] == headers.get("host", "").lower()
    else:
        allowed = True
    if not allowed:
        raise NotAllowedError("A web page from another origin may not call Goldtrace.")


async def _refuse_rebound_hosts(request: Request) -> None:
    """A site that points its own name at loopback is, to the browser, the same origin as us."""
    if keyring_of(request).known_to_be_required:
        return
    host = request.headers.get("host", "").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if is_loopback(name) or name.endswith(_LOCAL_NAMES) or (await current_keys(request)).required:
        return
    raise NotAllowedError(
        "Without keys, Goldtrace answers only to the names of loopback, such as 127.0.0.1 and "
        "localhost. To reach it by another, make a key with `goldtrace keys create`."
    )
