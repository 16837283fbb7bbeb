"""Finding damage in the store. Each finding names the place and the remedy."""

import json

from goldtrace_collector.log.base import RESTORE
from goldtrace_collector.store.connection import Store

_TABLES = ("spans", "traces", "content")


def broken_parts(store: Store) -> str | None:
    """Describe the parts that ClickHouse found broken and set aside. This is quick."""
    parts = store.query(
        "SELECT table, name, path FROM system.detached_parts "
        "WHERE database = currentDatabase() AND reason LIKE '%broken%' ORDER BY table, name"
    )
    if not parts:
        return None
    table, name, path = parts[0]
    more = f", and {len(parts) - 1:,} more" if parts[1:] else ""
    return (
        f"The store is damaged: ClickHouse set aside the broken part {name} of the table "
        f"{table}{more}, so data is missing. {RESTORE} To accept the loss instead, delete {path}."
    )


def corrupt_parts(store: Store) -> str | None:
    """Compare every file with its checksum, which reads the whole store."""
    for table in _TABLES:
        with store.client() as client:
            by_part = {"check_query_single_value_result": 0}
            checked = client.raw_query(f"CHECK TABLE {table}", settings=by_part, fmt="JSONCompact")
        for name, is_sound, *_ in json.loads(checked)["data"]:
            if not is_sound:
                return (
                    f"The store is damaged: the part {name} of the table {table} fails its "
                    f"checksums. {RESTORE}"
                )
    return None


def traces_without_spans(store: Store) -> str | None:
    def count() -> int:
        # Spans are stored before their summary, and purged after it is hidden.
        ((summarised,),) = store.query("SELECT countIf(span_count > 0) FROM traces FINAL")
        ((stored,),) = store.query(
            "SELECT count() FROM (SELECT DISTINCT project, trace_id FROM spans) "
            "SETTINGS optimize_distinct_in_order = 1"
        )
        return int(summarised - stored)

    # Counting again rules out a purge that ran between the two queries.
    if count() <= 0 or (missing := count()) <= 0:
        return None
    return (
        f"The store is damaged: at least {missing:,} listed traces have lost their spans. "
        f"{RESTORE} To accept the loss instead, delete the traces that do not open."
    )
