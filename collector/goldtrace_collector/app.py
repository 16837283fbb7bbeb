"""The HTTP app: which routes a process serves in each role, and how a failure is answered."""

from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from goldtrace_collector.api.guard import Guard, refusal_of_origin
from goldtrace_collector.api.responses import AsciiJsonResponse, refusal
from goldtrace_collector.api.routes import (
    backups,
    canaries,
    datasets,
    dead_letters,
    deletions,
    doctor,
    feed,
    health,
    keys,
    otlp,
    overview,
    queue,
    rebuild,
    reviews,
    runs,
    session,
    status,
    trace_files,
    traces,
)
from goldtrace_collector.services import Services
from goldtrace_collector.settings import Role, Settings
from goldtrace_collector.web.rendering import error_page
from goldtrace_schemas.errors import MOST_FINDINGS, GoldtraceError, join_findings

_API = (
    *(traces, trace_files, status, feed, overview, deletions),
    *(reviews, queue, datasets, runs, canaries),
    *(keys, session, backups, rebuild, dead_letters),
)


def _routers(settings: Settings, pages: bool) -> list[APIRouter]:
    routers = [health.router, doctor.router]
    if settings.plays(Role.RECEIVER):
        routers.append(otlp.router)
    if settings.plays(Role.API):
        routers += [module.router for module in _API]
        if pages:
            from goldtrace_collector.web.routes import router

            routers.append(router)
    return routers


class _App(FastAPI):
    """Hands an OTLP request straight to its route, once its origin is checked like any other.

    FastAPI's routing and middleware would cost more than decoding a span does.
    """

    def build_middleware_stack(self) -> ASGIApp:
        services: Services = self.state.services
        general = super().build_middleware_stack()
        routes = otlp.router.routes if services.settings.plays(Role.RECEIVER) else []
        handlers = {r.path: r.get_route_handler() for r in routes if isinstance(r, APIRoute)}

        async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
            app = general
            if scope.get("method") == "POST" and (export := handlers.get(scope["path"])):
                request = Request(scope, receive)
                app = await refusal_of_origin(request) or await export(request)
            await app(scope, receive, send)

        return dispatch


def create_app(services: Services, *, pages: bool = True) -> FastAPI:
    """A command calls the API alone, and starts sooner without the web app's `pages`."""
    app = _App(
        title="Goldtrace",
        version=version("goldtrace"),
        openapi_url="/api/v1/openapi.json",
        # FastAPI's own pages load their scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        # With OTEL_* variables that point here, a collector would trace its own ingest for ever.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.services = services
    for router in _routers(services.settings, pages):
        app.include_router(router)
    app.add_middleware(Guard, max_body_bytes=services.intake.admission.max_request_bytes)
    app.exception_handler(GoldtraceError)(_refused)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(HTTPException)(_not_routed)
    return app


async def _refused(request: Request, error: GoldtraceError) -> Response:
    return refusal(error)


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    findings = [
        f"{'.'.join(map(str, finding['loc'][1:] or finding['loc']))}: "
        + finding["msg"].removeprefix("Value error, ")
        for finding in error.errors()[:MOST_FINDINGS]
    ]
    return AsciiJsonResponse({"error": join_findings(findings, len(error.errors()))}, 400)


async def _not_routed(request: Request, error: HTTPException) -> Response:
    message = f"{request.method} {request.url.path}: {error.detail}"
    is_api = request.url.path.startswith(("/api/", "/v1/"))
    if not is_api and "text/html" in request.headers.get("Accept", ""):
        return error_page(request, error.status_code, message)
    return AsciiJsonResponse({"error": message}, error.status_code, error.headers)
