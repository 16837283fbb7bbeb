"""A backup by the server that holds the home. It covers every project, so it is never sent."""

import uuid
from typing import Any

from goldtrace_collector.api.access import Owner
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.routing import internal_router
from goldtrace_collector.backup.create import create_backup
from goldtrace_collector.store import abandoned

router = internal_router("/backups")


@router.post("")
def back_up(caller: Owner, services: ServicesDep) -> dict[str, Any]:
    """Writes a backup into the server's home, and answers with its `path` and `counts`."""
    path = services.settings.home / f"backup-{uuid.uuid4().hex[:12]}.avro"
    with abandoned.writing:
        return {"counts": create_backup(services, path), "path": str(path)}
