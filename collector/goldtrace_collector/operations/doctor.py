"""Checks the log and the store of a running collector, each whatever became of the others."""

from collections.abc import Callable
from typing import Literal

from goldtrace_collector import dead_letters
from goldtrace_collector.log.base import Stream
from goldtrace_collector.log.sqlite import SqliteLog
from goldtrace_collector.services import STORE_FOLDER, Services
from goldtrace_collector.settings import Role
from goldtrace_collector.store import integrity
from goldtrace_collector.store.server import address
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.home import LOG_FILE
from goldtrace_schemas.wording import first_few

Finding = tuple[Literal["ok", "warn", "fail"], str]

# Far more than a projector that keeps up ever leaves waiting.
_WORRYING_LAG = 50_000


def examine(services: Services) -> list[dict[str, str]]:
    checks: dict[str, Callable[[Services], Finding]] = {
        "log": _log,
        "store": _store,
        "projector": _projector,
        "dead letters": _dead_letters,
    }
    if services.settings.role is Role.RECEIVER:
        del checks["store"]
    findings = []
    for name, check in checks.items():
        try:
            status, detail = check(services)
        except GoldtraceError as error:
            status, detail = "fail", str(error)
        findings.append({"name": name, "status": status, "detail": detail})
    return findings


def _log(services: Services) -> Finding:
    if isinstance(services.log, SqliteLog):
        services.log.verify()
    services.log.check()
    services.ledger.check()
    settings = services.settings
    file = settings.home / LOG_FILE
    if not settings.kafka:
        return "ok", f"SQLite, in {file}"
    where = f"Kafka at {settings.kafka}, topics {settings.kafka_topic_prefix}.*"
    if foreign := services.ledger.foreign_offsets():
        return "warn", (
            f"{where}. Another program wrote to the decisions topic, and its messages are passed "
            f"over (offsets {first_few([str(each) for each in foreign])}). Stop it, and let only "
            "Goldtrace write to these topics."
        )
    if file.exists():
        return "warn", (
            f"{where}. The embedded log {file} is not in use: move its reviews and datasets with "
            "`goldtrace backup`, or delete it if they have been moved."
        )
    return "ok", where


def _store(services: Services) -> Finding:
    settings = services.settings
    ((version, free, total),) = services.store.query(
        "SELECT version(), sum(free_space), sum(total_space) FROM system.disks"
    )
    store = services.store
    store.check()
    # A server may be far too large to read whole, and has its own operators.
    damage = integrity.broken_parts(store) or (
        None if settings.clickhouse else integrity.corrupt_parts(store)
    )
    if damage := damage or integrity.traces_without_spans(store):
        return "fail", damage
    where = address(settings) if settings.clickhouse else settings.home / STORE_FOLDER
    detail = f"ClickHouse {version}, in {where}, {free / 2**30:,.1f} GiB free"
    if free < min(total // 10, 2**30):
        return "warn", f"{detail}. Merges need room: free some space."
    return "ok", detail


def _projector(services: Services) -> Finding:
    if problems := list(services.projector.problems.values()):
        return "fail", problems[0]
    lag = services.log.lag(Stream.SPANS)
    if lag > _WORRYING_LAG:
        return "warn", f"{lag:,} spans are waiting. Check that a projector runs, or add one."
    return "ok", f"{lag:,} spans are waiting"


def _dead_letters(services: Services) -> Finding:
    if count := len(dead_letters.waiting(services.log)):
        return "warn", f"{count:,} could not be read. See `goldtrace dead-letters list`."
    return "ok", "none"
