"""Sending messages, and returning only when every replica in sync has them."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress

from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaError

from goldtrace_collector.log.kafka.connection import Cluster, Deadline, Shared
from goldtrace_collector.log.kafka.pieces import Message
from goldtrace_schemas.errors import UnavailableError

# The producer's own buffer is unbounded. These keep under 100 MB in it.
_WINDOW_BYTES = 2 << 20
_WINDOW_MESSAGES = 2000
_WINDOWS_IN_FLIGHT = 32

Addressed = tuple[TopicPartition, Message]


class _Producer:
    def __init__(self, cluster: Cluster) -> None:
        self.client: KafkaProducer = cluster.producer()

    def close(self) -> None:
        # The public close() first waits for the buffer, and gives up if it cannot be sent.
        self.client._sender.force_close()
        self.client._sender.join(1)
        with suppress(KafkaError):
            self.client.close(timeout=0)


class Writer:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer = Shared(cluster, lambda: _Producer(cluster))
        self._room = threading.BoundedSemaphore(_WINDOWS_IN_FLIGHT)

    def write(self, messages: Iterable[Addressed]) -> None:
        """Each window has the same time limit, which `LONGEST_GAP_SECONDS` relies on."""
        deadline = Deadline()
        with self._producer.use() as producer:
            pass
        with self._cluster.reaching():
            for window in _windows(messages):
                if not self._room.acquire(timeout=deadline.seconds_left()):
                    raise UnavailableError("Kafka is taking writes more slowly than they arrive.")
                try:
                    self._deliver(producer, window, deadline)
                finally:
                    self._room.release()
                deadline.renew()

    def close(self) -> None:
        self._producer.close()

    def _deliver(self, producer: _Producer, window: list[Addressed], deadline: Deadline) -> None:
        send = producer.client.send
        try:
            futures = [
                send(to.topic, value=value, key=key, headers=headers, partition=to.partition)
                for to, (key, value, headers) in window
            ]
            for future in futures:
                future.get(timeout=deadline.seconds_left())
        except KafkaError:
            # Frees what it buffered, and spares the next write a broken sequence of numbers.
            self._producer.discard(producer)
            raise


def _windows(messages: Iterable[Addressed]) -> Iterator[list[Addressed]]:
    window: list[Addressed] = []
    size = 0
    for addressed in messages:
        window.append(addressed)
        size += len(addressed[1].value or b"")
        if size >= _WINDOW_BYTES or len(window) >= _WINDOW_MESSAGES:
            yield window
            window, size = [], 0
    if window:
        yield window
