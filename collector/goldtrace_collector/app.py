"""The HTTP app. It mounts the `router` of every module in `api.routes`, and the pages.

A module's routes are served in the API role, unless the module names others in `ROLES`.
"""

import importlib
import pkgutil
from collections.abc import Iterable
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import ASGIApp, Receive, Scope, Send

from goldtrace_collector.api import routes
from goldtrace_collector.api.guard import Guard
from goldtrace_collector.api.responses import AsciiJsonResponse, refusal
from goldtrace_collector.services import Services
from goldtrace_collector.settings import Role, Settings
from goldtrace_collector.web.rendering import error_page
from goldtrace_schemas.errors import GoldtraceError


class _RouteModules:
    def __init__(self, app: FastAPI, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        found = pkgutil.iter_modules(routes.__path__)
        self._modules = {each.name: f"{routes.__name__}.{each.name}" for each in found}
        self._modules["pages"] = "goldtrace_collector.web.routes"
        self.unmounted = list(self._modules)

    def mount(self, names: Iterable[str]) -> None:
        for name in [name for name in names if name in self.unmounted]:
            self.unmounted.remove(name)
            module = importlib.import_module(self._modules[name])
            if any(map(self._settings.plays, getattr(module, "ROLES", [Role.API]))):
                self._app.include_router(module.router)

    def mounting_on_demand(self, app: ASGIApp) -> ASGIApp:
        """Tries the module that is named like the path, before it loads them all."""

        async def call(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "http":
                self.mount([scope["path"].removeprefix("/api/v1/").split("/")[0].replace("-", "_")])
                if all(r.matches(dict(scope))[0] is not Match.FULL for r in self._app.routes):
                    self.mount(self.unmounted)
            await app(scope, receive, send)

        return call


def create_app(services: Services, *, lazily: bool = False) -> FastAPI:
    """`lazily` spares a command from loading the routes that it does not call."""
    app = FastAPI(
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
    modules = _RouteModules(app, services.settings)
    if lazily:
        app.add_middleware(modules.mounting_on_demand)
    else:
        modules.mount(modules.unmounted)
    app.add_middleware(Guard, max_body_bytes=services.intake.max_request_bytes)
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
        for finding in error.errors()
    ]
    return AsciiJsonResponse({"error": "; ".join(findings)}, 400)


async def _not_routed(request: Request, error: HTTPException) -> Response:
    message = f"{request.method} {request.url.path}: {error.detail}"
    is_api = request.url.path.startswith(("/api/", "/v1/"))
    if not is_api and "text/html" in request.headers.get("Accept", ""):
        return error_page(request, error.status_code, message)
    return AsciiJsonResponse({"error": message}, error.status_code, error.headers)
