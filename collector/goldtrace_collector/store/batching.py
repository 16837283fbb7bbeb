"""Long lists, cut to fit in a query or in memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

# 64 hex digits each stay under ClickHouse's default limit of 256 KiB a query.
_KEYS_PER_QUERY = 3000


def key_batches(keys: Iterable[str], size: int = _KEYS_PER_QUERY) -> Iterator[list[str]]:
    distinct = list(dict.fromkeys(keys))
    for start in range(0, len(distinct), size):
        yield distinct[start : start + size]


def batches_by_size(
    items: Iterable[T], size_of: Callable[[T], int], most: int
) -> Iterator[list[T]]:
    """Keep the order. An item larger than `most` is alone in its batch."""
    batch: list[T] = []
    size = 0
    for item in items:
        size += (item_size := size_of(item))
        if batch and (size > most or len(batch) == _KEYS_PER_QUERY):
            yield batch
            batch, size = [], item_size
        batch.append(item)
    if batch:
        yield batch
