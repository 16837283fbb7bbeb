"""Numbered migrations, one statement a file.

Each statement can be repeated, so processes that start together need no lock.
"""

from importlib.resources import files

from goldtrace_collector.store.connection import Store
from goldtrace_schemas.errors import UnavailableError, refuse_newer

_APPLIED_TABLE = """
CREATE TABLE IF NOT EXISTS migrations (number UInt32, applied_at DateTime('UTC') DEFAULT now())
ENGINE = ReplacingMergeTree ORDER BY number
"""


def migrate(store: Store, *, repeat: bool = False) -> None:
    """With `repeat`, also runs those already applied, which brings back a dropped table."""
    folder = files("goldtrace_collector.store") / "migrations"
    known = {int(file.name.split("_")[0]): file for file in folder.iterdir()}
    store.command(_APPLIED_TABLE)
    applied = {number for (number,) in store.query("SELECT number FROM migrations")}
    refuse_newer("The store", max(applied, default=0), max(known))
    pending = sorted(known if repeat else known.keys() - applied)
    for number in pending:
        try:
            store.command(known[number].read_text())
        except UnavailableError as error:
            raise UnavailableError(f"Migration {known[number].name} failed. {error}") from error
    if pending:
        store.insert("migrations", {"number": "UInt32"}, [pending])
