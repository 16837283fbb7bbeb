"""A list that the API gives a page at a time."""

from collections.abc import Iterator
from typing import Any

from goldtrace.client import Api

LARGEST_PAGE = 1000


def trace_pages(
    api: Api, filters: dict[str, Any], limit: int | None, size: int = LARGEST_PAGE
) -> Iterator[dict[str, Any]]:
    """Pages of at most `size` traces, and at most `limit` in all."""
    cursor, found = None, 0
    while limit is None or found < limit:
        wanted = size if limit is None else min(size, limit - found)
        page = api.get("/traces", limit=wanted, cursor=cursor, **filters)
        yield page
        found += len(page["traces"])
        if not (cursor := page["next_cursor"]):
            return
