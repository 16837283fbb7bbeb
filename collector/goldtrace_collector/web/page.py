"""What every page starts from: its caller, its query, and failures shown as pages too."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from goldtrace_collector.api.access import Reader
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.web.rendering import error_page, render
from goldtrace_schemas.api.operations import Scope
from goldtrace_schemas.errors import GoldtraceError

PAGE_SIZE = 50

Offset = Annotated[int, Query(ge=0)]


@dataclass(frozen=True)
class Visit:
    request: Request
    services: ServicesDep
    caller: Reader

    @property
    def project(self) -> str:
        return self.caller.project

    @property
    def query(self) -> dict[str, str]:
        """Without the fields that a form sent empty."""
        return {name: value for name, value in self.request.query_params.items() if value}

    def render(self, template: str, **context: Any) -> Response:
        shared = {
            "visitor": self.caller,
            "can_write": Scope.WRITE in self.caller.scopes,
            "query": self.query,
            "page_size": PAGE_SIZE,
        }
        return render(self.request, template, shared | context)


VisitDep = Annotated[Visit, Depends(Visit)]


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_kindly(request: Request) -> Response:
            try:
                return await handle(request)
            except GoldtraceError as error:
                return error_page(request, error.status, str(error))
            except RequestValidationError as error:
                findings = [f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()]
                return error_page(request, 400, "; ".join(findings))

        return handle_kindly


def page_router() -> APIRouter:
    return APIRouter(route_class=_PageRoute, include_in_schema=False)
