"""`goldtrace backup`"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from goldtrace._api import connect, server_url
from goldtrace_cli.output import console, json_option, note, print_json, server_extra
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.home import home_path
from goldtrace_schemas.redaction.rules import KEY_FILE


@click.group()
def backup() -> None:
    """Back up, restore or move all stored data.

    To move a home to Kafka and ClickHouse, create a backup, then restore it with --kafka and
    --clickhouse.
    """


@backup.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def create(file: Path, as_json: bool) -> None:
    """Write every project's traces, reviews, datasets and pushed runs to a new FILE.

    A running server carries on meanwhile.
    """
    if file.exists():
        raise GoldtraceError(f"{file} exists already. Choose another name, or remove it first.")
    if not file.parent.is_dir():
        raise GoldtraceError(f"The folder {file.parent} does not exist. Create it first.")
    with _progress("Backing up") as progress:
        counts = _through_server(file) if server_url() else _directly(file, progress)
    _report(counts, f"Backed up to {file}", as_json)
    if (key := home_path() / KEY_FILE).exists():
        note(f"The backup leaves out the secret {key}. Keep it, so that stand-ins stay the same.")


@backup.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--kafka", metavar="BROKERS", help="Restore the log into Kafka: host:port,...")
@click.option("--clickhouse", metavar="URL", help="Restore the store onto a ClickHouse server.")
@json_option
def restore(file: Path, as_json: bool, **target: Any) -> None:
    """Load FILE into a new home, or into Kafka and ClickHouse.

    It writes directly, not through a server. If it is interrupted, run it again.
    """
    with server_extra():
        from goldtrace_collector.backup.restore import restore_backup
        from goldtrace_collector.services import open_services
        from goldtrace_collector.settings import load_settings

    settings = load_settings(role="all", **target)
    with open_services(settings) as services, _progress("Restoring") as progress:
        counts = restore_backup(services, file, progress)
    where = f"Kafka at {settings.kafka}" if settings.kafka else settings.home
    _report(counts, f"Restored into {where}", as_json)


def _directly(file: Path, progress: Callable[[int], None]) -> dict[str, int]:
    with server_extra():
        from goldtrace_collector.backup.create import create_backup
        from goldtrace_collector.services import LOG_FILE, open_services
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
    with connect() as api:
        made = api.request("POST", "/api/v1/backups", timeout=None).json()
    try:
        shutil.move(made["path"], file)
    except OSError as error:
        raise GoldtraceError(
            f"The server wrote the backup to {made['path']} on its own disk, and it cannot be "
            f"moved to {file} from here ({error.strerror}). Fetch it from there."
        ) from error
    return dict(made["counts"])


@contextmanager
def _progress(doing: str) -> Iterator[Callable[[int], None]]:
    with console(stderr=True).status(doing) as status:
        yield lambda spans: status.update(f"{doing}: {spans:,} spans")


def _report(counts: dict[str, int], done: str, as_json: bool) -> None:
    if as_json:
        print_json(counts)
    else:
        held = ", ".join(f"{stream} {count:,}" for stream, count in counts.items())
        click.echo(f"{done} ({held}).")
