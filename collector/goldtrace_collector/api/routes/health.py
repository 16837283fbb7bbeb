"""What an orchestrator and Prometheus ask of every process."""

import math

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.log.base import Stream
from goldtrace_collector.settings import Role
from goldtrace_schemas.errors import UnavailableError

router = APIRouter(tags=["Health"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
def ready(services: ServicesDep) -> dict[str, str]:
    """503, with the reason, unless this process can do all that its role asks."""
    services.log.check()
    if services.settings.role is Role.RECEIVER:
        services.keys.current().result()
    else:
        services.ledger.check()
        services.store.check()
    if problems := [*services.damage.values(), *services.projector.problems.values()]:
        raise UnavailableError(problems[0])
    return {"status": "ready"}


@router.get("/metrics")
def metrics(services: ServicesDep) -> Response:
    try:
        services.metrics.lag.set(services.log.lag(Stream.SPANS))
    except UnavailableError:
        services.metrics.lag.set(math.nan)
    return Response(generate_latest(services.metrics.registry), media_type=CONTENT_TYPE_LATEST)
