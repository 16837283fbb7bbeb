"""What `goldtrace doctor` asks of a server in any role."""

from typing import Any

from fastapi import APIRouter, Request

from goldtrace_collector.api.access import Reader
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.doctor import examine
from goldtrace_collector.settings import Role

ROLES = list(Role)
router = APIRouter(prefix="/api/v1", tags=["Operations"])


@router.get("/doctor")
def doctor(request: Request, caller: Reader, services: ServicesDep) -> dict[str, Any]:
    """The server's `version`, and `checks`, each with a `name`, a `status` and a `detail`."""
    return {"version": request.app.version, "checks": examine(services)}
