"""What every Kafka client here shares: options, time limits and the meaning of failures."""

import logging
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Generic, Protocol, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError, KafkaTimeoutError
from kafka.net.compat import KafkaNetClient

from goldtrace_collector.log.kafka.settings import KafkaSettings
from goldtrace_schemas.errors import GoldtraceError, UnavailableError

# An exporter gives up after ten seconds, and needs time left for a second try.
TIMEOUT_SECONDS = 4.0
TIMEOUT_MS = int(TIMEOUT_SECONDS * 1000)

_REST_SECONDS = 0.5


class _ClientLog(logging.Handler):
    """The client logs every failed attempt, and then raises a timeout that names no cause."""

    latest = ""

    def emit(self, record: logging.LogRecord) -> None:
        # After refusing a login, a broker may just hang up on the next attempts.
        if str(record.msg).startswith("Bootstrap connection") and "Sasl" not in self.latest:
            self.latest = record.getMessage()


client_log = _ClientLog(logging.WARNING)
logging.getLogger("kafka").addHandler(client_log)
logging.getLogger("kafka").propagate = False


class Deadline:
    def __init__(self) -> None:
        self._at = time.monotonic() + TIMEOUT_SECONDS

    def seconds_left(self) -> float:
        return self._left_at(time.monotonic())

    def ms_left(self) -> float:
        return self.seconds_left() * 1000

    def renew(self) -> None:
        """Starts the time again, unless it has run out."""
        now = time.monotonic()
        self._left_at(now)
        self._at = now + TIMEOUT_SECONDS

    def _left_at(self, now: float) -> float:
        if now >= self._at:
            raise KafkaTimeoutError(f"no answer in {TIMEOUT_SECONDS:g} s")
        return self._at - now


class Cluster:
    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings
        self._options: dict[str, Any] = {
            "bootstrap_servers": (settings.kafka or "").split(","),
            "client_id": "goldtrace",
            "bootstrap_timeout_ms": TIMEOUT_MS,
            "reconnect_backoff_max_ms": 1000,
            **_security(settings),
        }

    def topic(self, name: str) -> str:
        return f"{self.settings.kafka_topic_prefix}.{name}"

    def group(self, name: str) -> str:
        return f"{self.topic(name)}.projectors"

    def admin(self, timeout_ms: int = TIMEOUT_MS) -> KafkaAdminClient:
        return self._connect(KafkaAdminClient, request_timeout_ms=timeout_ms)

    def producer(self) -> KafkaProducer:
        return self._connect(
            KafkaProducer,
            enable_idempotence=True,
            acks="all",
            max_block_ms=TIMEOUT_MS // 2,
            batch_size=256 << 10,
            # It costs about what it saves in copying; zstd is smaller but slows ingest.
            compression_type="lz4",
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )

    def consumer(self, **options: Any) -> KafkaConsumer:
        return self._connect(
            KafkaConsumer,
            **options,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            allow_auto_create_topics=False,
            metrics_enabled=False,
            max_partition_fetch_bytes=8 << 20,
            fetch_max_bytes=16 << 20,
        )

    @contextmanager
    def reaching(self) -> Iterator[None]:
        try:
            yield
        except KafkaError as error:
            raise UnavailableError(
                f"Kafka at {self.settings.kafka} is unavailable ({error})."
            ) from error

    def _connect(self, client_type: Callable[..., Any], **options: Any) -> Any:
        # A client that cannot reach a broker leaves its network thread running, unless told.
        with ExitStack() as on_failure:

            def network(**config: Any) -> KafkaNetClient:
                return on_failure.enter_context(closing(KafkaNetClient(**config)))

            client = client_type(**self._options, **options, kafka_client=network)
            on_failure.pop_all()
        return client


class _Closable(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=_Closable)


class Shared(Generic[C]):
    """A client that threads use in turn, made when first needed.

    After a failure, the threads that were waiting fail at once rather than time out one by one.
    """

    def __init__(self, cluster: Cluster, make: Callable[[], C]) -> None:
        self._cluster = cluster
        self._make = make
        self._client: C | None = None
        self._lock = threading.Lock()
        self._failure = ""
        self._rest_until = 0.0

    @contextmanager
    def use(self) -> Iterator[C]:
        with self._lock:
            if time.monotonic() < self._rest_until:
                raise UnavailableError(self._failure)
            try:
                with self._cluster.reaching():
                    if self._client is None:
                        self._client = self._make()
                    yield self._client
            except UnavailableError as error:
                self._failure, self._rest_until = str(error), time.monotonic() + _REST_SECONDS
                raise

    def discard(self, client: C | None) -> None:
        """Closes it, unless another thread has replaced it already."""
        with self._lock:
            if client is None or client is not self._client:
                return
            self._client = None
        client.close()

    def close(self) -> None:
        self.discard(self._client)


def _security(settings: KafkaSettings) -> dict[str, Any]:
    tls = bool(settings.kafka_tls or settings.kafka_ca_file or settings.kafka_cert_file)
    options: dict[str, Any] = {"security_protocol": "SSL" if tls else "PLAINTEXT"}
    if tls:
        options["ssl_context"] = _tls_context(settings)
    if settings.kafka_password:
        options |= {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": settings.kafka_sasl_mechanism,
            "sasl_plain_username": settings.kafka_username,
            "sasl_plain_password": settings.kafka_password.get_secret_value(),
        }
    return options


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file, password="")
    except OSError as error:
        raise GoldtraceError(
            "GOLDTRACE_KAFKA_CA_FILE, _CERT_FILE and _KEY_FILE must be readable PEM files "
            f"without a passphrase ({error})."
        ) from error
    return context
