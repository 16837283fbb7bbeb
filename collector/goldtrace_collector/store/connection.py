"""One way to run SQL, whether ClickHouse is in this process or on a server."""

import queue
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import clickhouse_connect
from clickhouse_connect.driver import Client, options
from clickhouse_connect.driver.exceptions import ClickHouseError

from goldtrace_collector.store.server import UNLOGGED
from goldtrace_schemas.errors import GoldtraceError, UnavailableError

Parameters = Mapping[str, Any]

_INSERT_SETTINGS = {
    "async_insert": 0,
    "max_partitions_per_insert_block": 0,
    # An insert is one block, for which more threads are only more to start.
    "max_threads": 1,
    "max_insert_threads": 1,
}
# The engine would compile each query that it has run thrice, which costs more than it saves here.
_UNCOMPILED = {
    "compile_expressions": 0,
    "compile_aggregate_expressions": 0,
    "compile_sort_description": 0,
}
_EMBEDDED_DATABASE = "goldtrace"
_EMBEDDED_CONFIG = Path(__file__).with_name("embedded.xml")

# Else the first insert spends half a second importing pandas, to ask if it was given a DataFrame.
vars(options).setdefault("pd", None)


def connect_embedded(path: Path) -> Client:
    # chDB reads what follows a question mark as options, and would open another folder.
    if "?" in str(path.resolve()):
        raise GoldtraceError(f"The store cannot lie in {path}. Set a GOLDTRACE_HOME with no '?'.")
    client = clickhouse_connect.get_client(
        interface="chdb", path=str(path), chdb_options={"config-file": str(_EMBEDDED_CONFIG)}
    )
    client.command(f"CREATE DATABASE IF NOT EXISTS {_EMBEDDED_DATABASE}")
    client.database = _EMBEDDED_DATABASE
    settings = (f"{name} = {value}" for name, value in (UNLOGGED | _UNCOMPILED).items())
    client.command(f"SET {', '.join(settings)}")
    return client


class Store:
    """Safe to share between threads. Bind values as `%(name)s`.

    Every failure is an `UnavailableError`, since the caller's only remedy is to try again.
    """

    def __init__(self, connect: Callable[[], Client]) -> None:
        self._connect = connect
        # A client runs one query at a time, so each thread borrows its own.
        self._idle: queue.LifoQueue[Client] = queue.LifoQueue()
        self._clients: list[Client] = []
        self._closed = False

    def query(
        self, sql: str, parameters: Parameters | None = None, *, binary: Sequence[str] = ()
    ) -> Sequence[Sequence[Any]]:
        """Rows. The String columns named in `binary` come as bytes."""
        formats: dict[str, Any] = dict.fromkeys(binary, "bytes")
        with self.client() as client:
            return client.query(sql, dict(parameters or {}), column_formats=formats).result_rows

    def command(self, sql: str, parameters: Parameters | None = None) -> None:
        with self.client() as client:
            client.command(sql, dict(parameters or {}))

    def insert(self, table: str, types: Mapping[str, str], columns: Sequence[list[Any]]) -> None:
        """Returns once the rows are on disk. `types` names each column, in order."""
        # The client leaves this list in a reference cycle, where each batch would wait for the
        # garbage collector: a gigabyte of them under load. So it gets a copy, emptied afterwards.
        lent = list(columns)
        with self.client() as client, ExitStack() as afterwards:
            afterwards.callback(lent.clear)
            client.insert(
                table,
                lent,
                column_names=list(types),
                column_type_names=list(types.values()),
                column_oriented=True,
                settings=dict(_INSERT_SETTINGS),
            )

    def insert_encoded(self, table: str, columns: list[str], rows: bytes) -> None:
        """Like `insert`, for rows in ClickHouse's RowBinary format, no two with one key."""
        # By default it would copy every row once more, in search of repeated keys.
        settings = _INSERT_SETTINGS | {"optimize_on_insert": 0}
        with self.client() as client:
            client.raw_insert(table, columns, rows, settings, fmt="RowBinary")

    def check(self) -> None:
        self.query(
            "SELECT 1 FROM spans WHERE 0 UNION ALL SELECT 1 FROM traces WHERE 0 "
            "UNION ALL SELECT 1 FROM content WHERE 0"
        )

    def close(self) -> None:
        self._closed = True
        while self._clients:
            self._clients.pop().close()

    @contextmanager
    def client(self) -> Iterator[Client]:
        try:
            client = self._borrow()
            try:
                yield client
            finally:
                self._idle.put(client)
        except (ClickHouseError, OSError) as error:
            raise UnavailableError(f"ClickHouse failed: {error}") from error

    def _borrow(self) -> Client:
        if self._closed:
            raise UnavailableError("The server is stopping. Try again when it is back.")
        try:
            return self._idle.get_nowait()
        except queue.Empty:
            client = self._connect()
            self._clients.append(client)
            return client
