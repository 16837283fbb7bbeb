"""The `EventLog` on Kafka: one topic a stream, and one that indexes large records."""

import itertools
import random
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

from kafka import TopicPartition

from goldtrace_collector.log.base import Consumer, Entry, Record, Stream
from goldtrace_collector.log.kafka.connection import Cluster, Deadline, Shared
from goldtrace_collector.log.kafka.group import GroupConsumer
from goldtrace_collector.log.kafka.pieces import Layout
from goldtrace_collector.log.kafka.reading import Scan, Tail
from goldtrace_collector.log.kafka.settings import KafkaSettings
from goldtrace_collector.log.kafka.topics import (
    COMPACTED,
    PIECE_INDEX,
    prepare_topics,
    require_writable,
)
from goldtrace_collector.log.kafka.writer import Addressed, Writer
from goldtrace_schemas.events import decode_event, encode_event


class KafkaLog:
    def __init__(self, settings: KafkaSettings) -> None:
        self._cluster = cluster = Cluster(settings)
        self._partitions = {
            name: [TopicPartition(cluster.topic(name), number) for number in range(count)]
            for name, count in prepare_topics(cluster).items()
        }
        self._turns = itertools.count(random.randrange(1000))
        self._mean_weights: dict[Stream, int] = {}
        self._writer = Writer(cluster)
        self._admin = Shared(cluster, cluster.admin)
        self._decisions = Shared(cluster, partial(Tail, cluster, Stream.DECISIONS))
        self._piece_index = Shared(cluster, partial(Tail, cluster, PIECE_INDEX))
        self._offsets = {
            stream: Shared(cluster, partial(cluster.consumer, group_id=cluster.group(stream)))
            for stream in Stream
        }

    def append(self, stream: Stream, records: Sequence[Record]) -> None:
        if not records:
            return
        laid_out = [(record, Layout.of(record)) for record in records]
        if stream in COMPACTED:
            self._index_pieces(stream, laid_out)
        self._writer.write(self._messages(stream, laid_out))
        if stream in COMPACTED:
            self._erase_pieces(stream, laid_out)
        messages = sum(layout.count for _, layout in laid_out)
        self._mean_weights[stream] = max(1, sum(record.weight for record in records) // messages)

    def consumer(self, stream: Stream, *, from_start: bool = False) -> Consumer:
        with self._cluster.reaching():
            if from_start:
                return Scan(self._cluster, stream, len(self._partitions[stream]))
            return GroupConsumer(self._cluster, stream, self._admin)

    def read(self, stream: Stream, after: int = -1) -> list[Entry]:
        if stream is Stream.DECISIONS:
            with self._decisions.use() as decisions:
                return decisions.read(after)
        # A reader that stayed open would keep erased records in memory.
        with self._cluster.reaching(), closing(Tail(self._cluster, stream)) as tail:
            return tail.read(after)

    def lag(self, stream: Stream) -> int:
        """Counts the messages exactly, and takes their weight from the latest ones."""
        positions, noted_weight = self._group_state(stream)
        messages = sum(max(0, end - committed) for committed, end in positions.values())
        return messages * self._mean_weights.get(stream, noted_weight)

    def positions(self, stream: Stream) -> dict[int, tuple[int, int]]:
        """By partition: the offset below which all is stored, and the next to be written."""
        return self._group_state(stream)[0]

    def check(self) -> None:
        with self._admin.use() as admin:
            require_writable(self._cluster, admin)

    def close(self) -> None:
        self._writer.close()
        for client in (self._admin, self._decisions, self._piece_index, *self._offsets.values()):
            client.close()

    def _messages(self, name: str, laid_out: list[tuple[Record, Layout]]) -> Iterator[Addressed]:
        partitions = self._partitions[name]
        for record, layout in laid_out:
            partition = partitions[next(self._turns) % len(partitions) if partitions[1:] else 0]
            for message in layout.messages(record):
                yield partition, message

    def _index_pieces(self, stream: Stream, laid_out: list[tuple[Record, Layout]]) -> None:
        """Comes first, so that not even the pieces of a writer that dies can escape an erase."""
        listings = [
            Record(
                encode_event("pieces", {"stream": stream, "id": layout.id, "count": layout.count}),
                record.key,
            )
            for record, layout in laid_out
            if layout.count > 1
        ]
        if listings:
            self._writer.write(self._messages(PIECE_INDEX, [(r, Layout.of(r)) for r in listings]))

    def _erase_pieces(self, stream: Stream, laid_out: list[tuple[Record, Layout]]) -> None:
        """A tombstone, or any record of one piece, erases the large records that it replaces.

        A large one does not: two written at once under one key would erase each other.
        """
        counts = {record.key: layout.count for record, layout in laid_out}
        with self._piece_index.use() as index:
            listings = index.read(after=-1)
        replaced = [
            decode_event("pieces", entry.record.value or b"")
            for entry in listings
            if counts.get(entry.record.key) == 1 and not entry.foreign
        ]
        layouts = [Layout(old["id"], old["count"]) for old in replaced if old["stream"] == stream]
        [partition] = self._partitions[stream]
        self._writer.write((partition, end) for layout in layouts for end in layout.tombstones())

    def _group_state(self, stream: Stream) -> tuple[dict[int, tuple[int, int]], int]:
        """The positions, and the weight of a message as the projectors last noted it."""
        partitions, positions, noted_weight = self._partitions[stream], {}, 1
        with self._offsets[stream].use() as client:
            deadline = Deadline()
            ends = client.end_offsets(partitions, timeout_ms=deadline.ms_left())
            starts = client.beginning_offsets(partitions, timeout_ms=deadline.ms_left())
            for partition in partitions:
                stored, end = starts[partition], ends[partition]
                if stored < end and (
                    commit := client.committed(
                        partition, metadata=True, timeout_ms=deadline.ms_left()
                    )
                ):
                    stored, note = max(stored, commit.offset), commit.metadata or ""
                    noted_weight = int(note) if note.isdecimal() else noted_weight
                positions[partition.partition] = stored, end
        return positions, noted_weight
