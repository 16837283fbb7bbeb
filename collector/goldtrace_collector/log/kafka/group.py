"""The projectors' consumer group, which shares a topic's partitions among them."""

import logging
import time
from contextlib import suppress

from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition
from kafka.errors import CommitFailedError, KafkaError, RebalanceInProgressError

from goldtrace_collector.log.base import Entry, Stream
from goldtrace_collector.log.kafka.connection import TIMEOUT_MS, Cluster, Shared
from goldtrace_collector.log.kafka.reading import Inbox, size
from goldtrace_schemas.errors import UnavailableError

logger = logging.getLogger(__name__)

TRIM_EVERY_SECONDS = 30.0


class GroupConsumer:
    """A commit is safe whenever it happens, even across a rebalance: it names only offsets below
    which this consumer has seen everything stored, since the last commit of anyone."""

    def __init__(self, cluster: Cluster, stream: Stream, admin: Shared[KafkaAdminClient]) -> None:
        self._cluster = cluster
        self._stream = stream
        self._topic = cluster.topic(stream)
        self._admin = admin
        session_ms = int(cluster.settings.kafka_session_timeout * 1000)
        self._client = cluster.consumer(
            group_id=cluster.group(stream),
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 3,
            # Long, to be cheap when idle, but other requests on that connection wait behind it.
            fetch_max_wait_ms=min(session_ms // 3, TIMEOUT_MS * 3 // 4),
        )
        self._client.subscribe([self._topic])
        self._inbox = Inbox()
        self._all_stored = True
        self._mean_weight = 1
        self._committed: dict[TopicPartition, int] = {}
        self._untrimmed: dict[TopicPartition, int] = {}
        self._trimmed_at = time.monotonic()
        # By partition and record: the offset by which an unfinished record must have ended.
        self._last_chances: dict[tuple[int, bytes], int] = {}

    def poll(self, timeout: float, max_bytes: int) -> list[Entry]:
        until = time.monotonic() + timeout
        with self._cluster.reaching():
            self._tidy()
            # Stays false if this call fails, since it may have passed entries that nobody got.
            all_stored, self._all_stored = self._all_stored, False
            entries = self._inbox.take(max_bytes)
            while not entries and self._fetch(until - time.monotonic()):
                entries = self._inbox.take(max_bytes)
        # From here on a failure must not lose the entries; the next poll reports it.
        with suppress(KafkaError):
            while entries and (room := max_bytes - size(entries)) > 0 and self._fetch(0):
                entries += self._inbox.take(room)
        self._all_stored = all_stored and not entries
        if entries:
            self._mean_weight = max(1, sum(e.record.weight for e in entries) // len(entries))
        return entries

    def commit(self) -> None:
        self._all_stored = True
        with self._cluster.reaching():
            self._commit()

    def close(self) -> None:
        self._trim()
        with suppress(KafkaError):
            self._client.close(autocommit=False, timeout_ms=TIMEOUT_MS)

    def _fetch(self, seconds: float) -> bool:
        self._finish_joining()
        fetched = self._client.poll(timeout_ms=max(0, seconds * 1000))
        for lost in self._inbox.assemblers.keys() - self._assigned():
            del self._inbox.assemblers[lost]
        return self._inbox.receive(fetched)

    def _finish_joining(self) -> None:
        """kafka-python 3.0 forgets a rebalance that news of the partitions began, if it ends
        between two polls. The consumer would then neither fetch nor join again, and not say so."""
        coordinator = self._client._coordinator
        if coordinator.rejoining:
            coordinator.request_rejoin()

    def _assigned(self) -> set[int]:
        return {assigned.partition for assigned in self._client.assignment()}

    def _tidy(self) -> None:
        self._abandon_dead_records()
        # Repeats a commit that a rebalance refused, and passes what was abandoned. A failure is
        # not raised: only the fetch that follows can rejoin the group.
        if self._all_stored:
            with suppress(KafkaError):
                self._commit()
        if time.monotonic() - self._trimmed_at >= TRIM_EVERY_SECONDS:
            self._trim()

    def _commit(self) -> None:
        offsets = {
            TopicPartition(self._topic, partition): assembler.resume_offset
            for partition, assembler in self._inbox.assemblers.items()
        }
        if not offsets or offsets == self._committed:
            return
        # The note lets any process state the lag in spans.
        note = str(self._mean_weight)
        with suppress(CommitFailedError, RebalanceInProgressError):
            self._client.commit(
                {partition: OffsetAndMetadata(at, note, -1) for partition, at in offsets.items()},
                timeout_ms=TIMEOUT_MS,
            )
            self._committed = offsets
            if self._stream is Stream.SPANS:
                self._untrimmed |= offsets

    def _abandon_dead_records(self) -> None:
        """A writer that died mid-record must not hold back commits for good.

        Silence proves nothing, as this consumer may be the slow one. So the record is given up
        only after reading all that the log held once its writer's time had run out.
        """
        chances = {}
        for number, assembler in self._inbox.assemblers.items():
            partition = TopicPartition(self._topic, number)
            for record_id in assembler.silent():
                end = self._last_chances.get((number, record_id))
                if end is None:
                    end = self._client.end_offsets([partition], timeout_ms=TIMEOUT_MS)[partition]
                if assembler.next_offset >= end:
                    assembler.abandon(record_id)
                else:
                    chances[number, record_id] = end
        self._last_chances = chances

    def _trim(self) -> None:
        self._trimmed_at = time.monotonic()
        if not self._untrimmed:
            return
        try:
            with self._admin.use() as admin:
                admin.delete_records(self._untrimmed)
            self._untrimmed = {}
        except UnavailableError as error:
            logger.warning("Stored spans stay in %s for now. %s", self._topic, error)
