"""Reading a topic from its start, outside the projectors' group."""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any

from kafka import TopicPartition

from goldtrace_collector.log.base import Entry
from goldtrace_collector.log.kafka.connection import TIMEOUT_MS, Cluster, Deadline
from goldtrace_collector.log.kafka.pieces import Assembler

# In messages, with those of other writers between its pieces.
_LONGEST_RECORD = 5000


class Inbox:
    """Messages that were fetched and not yet handed out as records."""

    def __init__(self) -> None:
        self.assemblers: dict[int, Assembler] = defaultdict(Assembler)
        self.messages: deque[Any] = deque()

    def receive(self, fetched: dict[TopicPartition, list[Any]]) -> bool:
        for messages in fetched.values():
            self.messages.extend(messages)
        return bool(fetched)

    def take(self, max_bytes: float) -> list[Entry]:
        entries = []
        while self.messages and max_bytes > 0:
            message = self.messages[0]
            if message.offset < self.assemblers[message.partition].next_offset:
                # A rebalance went back to the last commit.
                del self.assemblers[message.partition]
            if entry := self.assemblers[message.partition].add(message):
                entries.append(entry)
                max_bytes -= size([entry])
            self.messages.popleft()
        return entries


def size(entries: Iterable[Entry]) -> int:
    return sum(len(entry.record.value or b"") for entry in entries)


class Scan:
    """A `Consumer` whose poll is empty only when it has reached the end. It commits nothing."""

    def __init__(self, cluster: Cluster, name: str, partitions: int) -> None:
        self._cluster = cluster
        self._partitions = [TopicPartition(cluster.topic(name), n) for n in range(partitions)]
        # A fetch that waits for news would hold up the next request on its connection.
        self._client = cluster.consumer(fetch_max_wait_ms=0, retry_backoff_ms=20)
        self._client.assign(self._partitions)
        self._inbox = Inbox()
        self._ends: dict[TopicPartition, int] = {}

    def poll(self, timeout: float, max_bytes: int) -> list[Entry]:
        with self._cluster.reaching():
            if not self._ends:
                self.find_end()
            return self.next_entries(max_bytes)

    def skip_to(self, offset: int) -> None:
        for partition in self._partitions:
            self._client.seek(partition, offset)

    def find_end(self) -> None:
        self._ends = self._client.end_offsets(self._partitions, timeout_ms=TIMEOUT_MS)

    def next_entries(self, max_bytes: int) -> list[Entry]:
        deadline = Deadline()
        while not (entries := self._inbox.take(max_bytes)) and not self._at_end(deadline):
            if self._inbox.receive(self._client.poll(timeout_ms=min(200, deadline.ms_left()))):
                deadline = Deadline()
        return entries

    def commit(self) -> None:
        pass

    def close(self) -> None:
        self._client.close(autocommit=False, timeout_ms=TIMEOUT_MS)

    def _at_end(self, deadline: Deadline) -> bool:
        return all(
            (self._client.position(partition, timeout_ms=deadline.ms_left()) or 0) >= end
            for partition, end in self._ends.items()
            if end > 0
        )


class Tail:
    """Follows a topic of one partition. Asking again costs one round trip when nothing is new."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self._cluster = cluster
        self._name = name
        self._scan = Scan(cluster, name, partitions=1)
        self._after = -1
        self._entries: list[Entry] = []

    def read(self, after: int) -> list[Entry]:
        if after < self._after:
            rewound = Scan(self._cluster, self._name, partitions=1)
            self._scan.close()
            self._scan, self._entries, self._after = rewound, [], -1
        if self._after == -1 and after > _LONGEST_RECORD and not self._entries:
            # A record is known by its last piece, and its first may lie some way before that.
            self._scan.skip_to(after - _LONGEST_RECORD)
        self._after = after
        self._entries = [entry for entry in self._entries if entry.offset > after]
        self._scan.find_end()
        while entries := self._scan.next_entries(max_bytes=16 << 20):
            self._entries += [entry for entry in entries if entry.offset > after]
        return list(self._entries)

    def close(self) -> None:
        self._scan.close()
