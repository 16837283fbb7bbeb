"""Makes a backup through the running server, or directly when there is none."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from goldtrace.client import connect
from goldtrace.client.discovery import server_url
from goldtrace_cli.output import server_extra
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.home import LOG_FILE


def back_up(file: Path, progress: Callable[[int], None]) -> dict[str, int]:
    if file.exists():
        raise GoldtraceError(f"{file} exists already. Choose another name, or remove it first.")
    if not file.parent.is_dir():
        raise GoldtraceError(f"The folder {file.parent} does not exist. Create it first.")
    return _through_server(file) if server_url() else _directly(file, progress)


def _directly(file: Path, progress: Callable[[int], None]) -> dict[str, int]:
    with server_extra():
        from goldtrace_collector.backup.create import create_backup
        from goldtrace_collector.services import open_services
        from goldtrace_collector.settings import load_settings

    settings = load_settings(role="all")
    if not (settings.kafka or (settings.home / LOG_FILE).exists()):
        raise GoldtraceError(
            f"Nothing is stored in {settings.home}. Set GOLDTRACE_HOME, or GOLDTRACE_KAFKA and "
            "GOLDTRACE_CLICKHOUSE, as they are set for the server."
        )
    with open_services(settings, wait_seconds=60) as services:
        return create_backup(services, file, progress)


def _through_server(file: Path) -> dict[str, int]:
    with connect() as client:
        made = client.operations.back_up()
    try:
        # Between disks a move is a copy, which may stop half way and is at first open to others.
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as folder:
            Path(shutil.move(made.path, folder)).replace(file)
    except OSError as error:
        raise GoldtraceError(
            f"The server wrote the backup to {made.path} on its own disk, and it cannot be "
            f"moved to {file} from here ({error.strerror}). Fetch it from there now: "
            "the server removes it when it next starts or purges."
        ) from error
    return made.counts
