"""Taking rows out of ClickHouse, and seeing the files that held them go.

A lightweight DELETE only masks rows. A mutation rewrites the parts without them, but the old
parts stay on disk until a cleaner comes by, which on an idle table takes minutes.
"""

from goldtrace_collector.log.waiting import wait_until
from goldtrace_collector.store.connection import Store
from goldtrace_schemas.errors import UnavailableError

_TABLES = ("spans", "traces", "content")
_HERE = "database = currentDatabase() AND table IN %(tables)s"
_REWRITE_SECONDS = 2
_CLEAN_SECONDS = 8


def remove_rows(store: Store, table: str, condition: str, project: str) -> int:
    """Starts on them unless that is under way, and says how many are left after a moment."""
    parameters = {"project": project}

    def rows() -> int:
        return int(store.query(f"SELECT count() FROM {table} WHERE {condition}", parameters)[0][0])

    if not rows():
        return 0
    if not _is_rewriting(store, table):
        # A replicated table refuses a subquery without this setting, as replicas may differ on
        # its result. That is harmless here: the purge goes on until it counts no rows.
        store.command(
            f"ALTER TABLE {table} DELETE WHERE {condition} "
            "SETTINGS allow_nondeterministic_mutations = 1",
            parameters,
        )
    wait_until(lambda: not _is_rewriting(store, table), _REWRITE_SECONDS)
    return rows()


def remove_old_parts(store: Store) -> int:
    """Of the parts that are out of use at this moment, how many still have their files."""
    for table in _TABLES:
        # After a start, they are unknown until they have been loaded.
        store.command(f"SYSTEM WAIT LOADING PARTS {table}")
    left = _old_parts(store)

    def gone() -> bool:
        for table in {table for table, _ in left}:
            store.command(f"SYSTEM START CLEANUP {table}")
        left.intersection_update(_old_parts(store))
        return not left

    wait_until(gone, _CLEAN_SECONDS)
    return len(left)


def _is_rewriting(store: Store, table: str) -> bool:
    unfinished = store.query(
        f"SELECT latest_fail_reason FROM system.mutations WHERE {_HERE} AND NOT is_done",
        {"tables": [table]},
    )
    for (reason,) in unfinished:
        if reason:
            raise UnavailableError(
                f"ClickHouse cannot rewrite the table {table}, and keeps trying. The traces stay "
                f"hidden meanwhile. Check its free disk space and memory. It says: {reason}"
            )
    return bool(unfinished)


def _old_parts(store: Store) -> set[tuple[str, str]]:
    # Without `_state`, a part that is half removed would be left out.
    rows = store.query(
        f"SELECT table, name, _state FROM system.parts WHERE {_HERE} AND NOT active",
        {"tables": list(_TABLES)},
    )
    return {(table, name) for table, name, _ in rows}
