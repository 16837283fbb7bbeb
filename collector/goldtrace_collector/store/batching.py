"""Long lists of keys, cut to fit in a query."""

from collections.abc import Iterable, Iterator

# 64 hex digits each stay under ClickHouse's default limit of 256 KiB a query.
_KEYS_PER_QUERY = 3000


def key_batches(keys: Iterable[str], size: int = _KEYS_PER_QUERY) -> Iterator[list[str]]:
    distinct = list(dict.fromkeys(keys))
    for start in range(0, len(distinct), size):
        yield distinct[start : start + size]
