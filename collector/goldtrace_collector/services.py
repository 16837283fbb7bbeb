"""Everything that routes and jobs work with, opened from the settings."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from goldtrace_collector.home_lock import hold_home
from goldtrace_collector.ingest.intake import Intake
from goldtrace_collector.ingest.projector import Projector
from goldtrace_collector.keys.keyring import Keyring
from goldtrace_collector.log.base import EventLog
from goldtrace_collector.log.ledger import Ledger
from goldtrace_collector.log.sqlite import SqliteLog
from goldtrace_collector.log.watermark import Watermark
from goldtrace_collector.metrics import Metrics
from goldtrace_collector.settings import Role, Settings
from goldtrace_collector.store import server
from goldtrace_collector.store.connection import Store, connect_embedded
from goldtrace_collector.store.content import ContentStore
from goldtrace_collector.store.migrate import migrate
from goldtrace_collector.store.traces import TraceStore
from goldtrace_schemas.home import LOG_FILE
from goldtrace_traces.pricing import check_own_prices

STORE_FOLDER = "store"


@dataclass(frozen=True)
class Services:
    settings: Settings
    log: EventLog
    watermark: Watermark
    ledger: Ledger
    keys: Keyring
    store: Store
    content: ContentStore
    traces: TraceStore
    intake: Intake
    projector: Projector
    metrics: Metrics
    # By canary id: since when, by the monotonic clock, this process's watcher has tried to look.
    unwatched_since: dict[str, float] = field(default_factory=dict)
    # By canary id: the `Traffic` that this process has read, kept while the canary runs.
    canary_traffic: dict[str, Any] = field(default_factory=dict)


@contextmanager
def open_services(settings: Settings, wait_seconds: float = 10) -> Iterator[Services]:
    """Starts no background work. Waits that long for the home, if it needs it."""
    check_own_prices()
    with ExitStack() as stack:
        if settings.needs_home:
            stack.enter_context(hold_home(settings.home, wait_seconds))
        log = stack.enter_context(closing(_open_log(settings)))
        store = stack.enter_context(closing(_open_store(settings)))
        ledger = Ledger(log)
        # A receiver reads only the keys, so it starts while the store is down or being upgraded.
        if settings.role is not Role.RECEIVER:
            ledger.check()
            migrate(store)
        metrics = Metrics()
        content = ContentStore(log, store)
        projector = Projector(log, ledger, store, content, metrics, settings.max_unreadable_run)
        intake = Intake(settings, log, ledger, metrics, projector.early)
        yield Services(
            settings=settings,
            log=log,
            watermark=Watermark(log),
            ledger=ledger,
            keys=stack.enter_context(closing(Keyring(ledger))),
            store=store,
            content=content,
            traces=TraceStore(store),
            intake=stack.enter_context(closing(intake)),
            projector=projector,
            metrics=metrics,
        )


def _open_log(settings: Settings) -> EventLog:
    if not settings.kafka:
        return SqliteLog(settings.home / LOG_FILE)
    from goldtrace_collector.log.kafka.log import KafkaLog

    return KafkaLog(settings)


def _open_store(settings: Settings) -> Store:
    if settings.clickhouse:
        return Store(partial(server.connect_server, settings))
    return Store(partial(connect_embedded, settings.home / STORE_FOLDER))
