"""OTLP/HTTP, at the standard paths and at those that other vendors' SDKs post to."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from google.protobuf.empty_pb2 import Empty

from goldtrace_collector.api.access import Ingester
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.guard import needs_of
from goldtrace_collector.ingest.http import export, refuse, reply
from goldtrace_collector.ingest.intake import LOGS, TRACES
from goldtrace_schemas.errors import GoldtraceError

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class _OtlpRoute(APIRoute):
    """Refuses a key in OTLP's own form too, which is what exporters read and log."""

    def get_route_handler(self) -> Handler:
        [need] = needs_of(self.dependant)

        async def handle_as_otlp(request: Request) -> Response:
            services = request.app.state.services
            try:
                response: Response = await self.endpoint(request, await need(request), services)
                return response
            except GoldtraceError as error:
                services.metrics.refused.labels(error.status).inc()
                return refuse(request, error)

        return handle_as_otlp


router = APIRouter(tags=["OTLP"], route_class=_OtlpRoute)


@router.post("/v1/traces")
@router.post("/api/public/otel/v1/traces")  # Langfuse
@router.post("/otel/v1/traces")  # LangSmith
@router.post("/api/v1/otel/v1/traces")  # LangSmith, self-hosted
async def export_traces(request: Request, caller: Ingester, services: ServicesDep) -> Response:
    return await export(request, services.intake, caller.project, TRACES)


@router.post("/v1/logs")
async def export_logs(request: Request, caller: Ingester, services: ServicesDep) -> Response:
    return await export(request, services.intake, caller.project, LOGS)


@router.post("/v1/metrics")
@router.post("/api/public/otel/v1/metrics")
async def discard_metrics(request: Request, caller: Ingester, services: ServicesDep) -> Response:
    """Accepted and dropped, so that an SDK that sends them logs no errors."""
    async for _ in request.stream():
        pass
    return reply(request, Empty())
