"""What `goldtrace doctor` asks of a server in any role."""

from typing import Any

from fastapi import Request

from goldtrace_collector.api.access import Reader
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.routing import internal_router
from goldtrace_collector.operations.doctor import examine

router = internal_router()


@router.get("/doctor")
def doctor(request: Request, caller: Reader, services: ServicesDep) -> dict[str, Any]:
    """The server's `version`, and `checks`, each with a `name`, a `status` and a `detail`.

    The checks are about every project, so a caller with a key gets none.
    """
    return {"version": request.app.version, "checks": [] if caller.key_id else examine(services)}
