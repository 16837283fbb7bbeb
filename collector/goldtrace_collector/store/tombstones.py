"""Hiding a trace: an empty row in `traces` that outranks every summary of it.

Each read already takes a trace's highest revision and passes over one without spans. So hiding
adds nothing to any query, and holds in every process as soon as the row is in.
"""

from goldtrace_collector.log.deletion_ledger import Deletions
from goldtrace_collector.log.ledger import Ledger
from goldtrace_collector.store.connection import Store

DELETED = 2**128 - 1
# Unlike the other, this one goes when its trace has been purged.
EXPIRED = DELETED - 1
# No reader is newer, so that a tombstone is never taken for an outdated summary.
_READER_VERSION = 2**16 - 1

_COLUMNS = {
    "project": "String",
    "revision": "UInt128",
    "reader_version": "UInt16",
    "trace_id": "String",
}
# ClickHouse would read a number this long as a float.
_EXPIRED, _DELETED = (f"toUInt128('{revision}')" for revision in (EXPIRED, DELETED))
IS_SUMMARY = f"revision < {_EXPIRED}"
IS_EXPIRED = f"revision = {_EXPIRED}"
OF_HIDDEN_TRACE = (
    "project = %(project)s AND trace_id IN "
    f"(SELECT trace_id FROM traces WHERE project = %(project)s AND NOT {IS_SUMMARY})"
)


def hide_deleted(store: Store, ledger: Ledger, project: str) -> None:
    """Gives a tombstone to every deleted trace that lacks one."""
    rows = store.query(
        f"SELECT trace_id FROM traces WHERE project = %(project)s AND revision = {_DELETED}",
        {"project": project},
    )
    with ledger.reading(project, Deletions) as view:
        missing = list(view.deleted.difference(trace_id for (trace_id,) in rows))
    if missing:
        same = [[value] * len(missing) for value in (project, DELETED, _READER_VERSION)]
        store.insert("traces", _COLUMNS, [*same, missing])


def hide_received_before(store: Store, cutoff_ns: int) -> None:
    """In every project. A trace goes whole, by the first of its spans."""
    old = "FROM spans WHERE received_ns < %(cutoff)s"
    if store.query(f"SELECT 1 {old} LIMIT 1", {"cutoff": cutoff_ns}):
        store.command(
            f"INSERT INTO traces ({', '.join(_COLUMNS)}) "
            f"SELECT DISTINCT project, {_EXPIRED}, {_READER_VERSION}, trace_id {old}",
            {"cutoff": cutoff_ns},
        )


def projects_with_expired(store: Store) -> list[str]:
    return [
        row[0] for row in store.query(f"SELECT DISTINCT project FROM traces WHERE {IS_EXPIRED}")
    ]
