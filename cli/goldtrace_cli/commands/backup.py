"""`goldtrace backup`"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from goldtrace_cli.output import console, json_option, note, print_json, server_extra
from goldtrace_cli.transfers.backup import back_up
from goldtrace_schemas.home import home_path
from goldtrace_traces.redaction.rules import KEY_FILE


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
    with _progress("Backing up") as progress:
        counts = back_up(file, progress)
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

    # A restore is how a store that has lost its log gets one again.
    settings = load_settings(role="all", accept_lost_log=True, **target)
    with open_services(settings) as services, _progress("Restoring") as progress:
        counts = restore_backup(services, file, progress)
    where = f"Kafka at {settings.kafka}" if settings.kafka else settings.home
    _report(counts, f"Restored into {where}", as_json)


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
