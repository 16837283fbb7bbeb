"""Everything that routes and jobs work with, opened from the settings."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from goldtrace_collector.home_lock import hold_home
from goldtrace_collector.ingest.intake import Intake
from goldtrace_collector.ingest.projector import Projector
from goldtrace_collector.keys.keyring import Keyring
from goldtrace_collector.keys.log_marks import LogMarks, require_log_for_a_used_store
from goldtrace_collector.log.base import EventLog
from goldtrace_collector.log.ledger import Ledger
from goldtrace_collector.log.sqlite import SqliteLog, is_unwritten
from goldtrace_collector.log.watermark import Watermark
from goldtrace_collector.metrics import Metrics
from goldtrace_collector.settings import Role, Settings
from goldtrace_collector.store import server
from goldtrace_collector.store.abandoned import remove_abandoned
from goldtrace_collector.store.connection import Store, connect_embedded
from goldtrace_collector.store.content import ContentStore
from goldtrace_collector.store.integrity import broken_parts
from goldtrace_collector.store.migrate import migrate
from goldtrace_collector.store.traces import TraceStore
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.errors import GoldtraceError, UnavailableError
from goldtrace_schemas.home import LOG_FILE
from goldtrace_traces.pricing import check_own_prices

logger = logging.getLogger(__name__)

STORE_FOLDER = "store"
# A server checks the rest in the background, so that a start does not grow with history.
_DECISIONS_VERIFIED_AT_START = 20_000


@dataclass(frozen=True)
class Services:
    settings: Settings
    log: EventLog
    watermark: Watermark
    ledger: Ledger
    marks: LogMarks
    keys: Keyring
    store: Store
    content: ContentStore
    traces: TraceStore
    intake: Intake
    projector: Projector
    metrics: Metrics
    # By check: the damage that a background check has found. It fails `/readyz`.
    damage: dict[str, str] = field(default_factory=dict)
    # By canary id: since when, by the monotonic clock, this process's watcher has tried to look.
    unwatched_since: dict[str, float] = field(default_factory=dict)
    # By canary id: the `Traffic` that this process has read, kept while the canary runs.
    canary_traffic: dict[str, Any] = field(default_factory=dict)
    # By the hash of a stored run: the id that it gives to each case's fingerprint.
    run_case_ids: dict[str, dict[str, str]] = field(default_factory=dict)
    # The home's run files that could not be taken in. The next process tries them again.
    runs_left_out: set[Path] = field(default_factory=set)


@contextmanager
def open_services(settings: Settings, wait_seconds: float = 10) -> Iterator[Services]:
    """Starts no background work. Waits that long for the home, if it needs it."""
    check_own_prices()
    with ExitStack() as stack:
        if settings.needs_home:
            stack.enter_context(hold_home(settings.home, wait_seconds))
        store = stack.enter_context(closing(_open_store(settings)))
        is_new_log = not settings.kafka and is_unwritten(settings.home / LOG_FILE)
        if is_new_log and not settings.accept_lost_log:
            require_log_for_a_used_store(store)
        log = stack.enter_context(closing(_open_log(settings)))
        ledger = stack.enter_context(closing(Ledger(log, _snapshot_path(settings))))
        marks = LogMarks(store, ledger)
        # A receiver reads only the keys, so it starts while the store is down or being upgraded.
        if settings.role is not Role.RECEIVER:
            ledger.check()
            migrate(store)
            marks.check(accept_loss=settings.accept_lost_log)
            stack.callback(_leave_mark, marks)
            _warn_of_damage(store)
        if settings.needs_home:
            remove_abandoned(settings.home)
        metrics = Metrics()
        content = ContentStore(log, store)
        projector = Projector(log, ledger, store, content, metrics, settings.max_unreadable_run)
        intake = Intake(settings, log, ledger, metrics, projector.early)
        yield Services(
            settings=settings,
            log=log,
            watermark=Watermark(log),
            ledger=ledger,
            marks=marks,
            keys=stack.enter_context(closing(Keyring(ledger))),
            store=store,
            content=content,
            traces=TraceStore(store),
            intake=stack.enter_context(closing(intake)),
            projector=projector,
            metrics=metrics,
        )


def _snapshot_path(settings: Settings) -> Path | None:
    if not settings.home.is_dir():
        return None
    topics = fingerprint([settings.kafka, settings.kafka_topic_prefix])
    return settings.home / (f"decisions-{topics}.sqlite" if settings.kafka else "decisions.sqlite")


def _leave_mark(marks: LogMarks) -> None:
    with suppress(GoldtraceError):  # The next process to open the store does it too.
        marks.update()


def _warn_of_damage(store: Store) -> None:
    with suppress(UnavailableError):  # The user may lack the right to ask. `doctor` says so.
        if damage := broken_parts(store):
            logger.warning("%s", damage)


def _open_log(settings: Settings) -> EventLog:
    if not settings.kafka:
        log = SqliteLog(settings.home / LOG_FILE)
        with ExitStack() as if_damaged:
            if_damaged.callback(log.close)
            log.verify(_DECISIONS_VERIFIED_AT_START)
            if_damaged.pop_all()
        return log
    from goldtrace_collector.log.kafka.log import KafkaLog

    return KafkaLog(settings)


def _open_store(settings: Settings) -> Store:
    if settings.clickhouse:
        return Store(partial(server.connect_server, settings))
    return Store(partial(connect_embedded, settings.home / STORE_FOLDER))
