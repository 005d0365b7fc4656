"""Dagster's SQLite history as a run writes it: the same files, through connections that stay open.

Dagster's own classes make an engine, and so compile each statement, for every event and every look at the schema.
That costs a small section more than its science.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable
from dagster._core.storage.runs import SqliteRunStorage
from dagster._core.storage.schedules import SqliteScheduleStorage
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS, create_db_conn_string
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage
from sqlalchemy.schema import CreateTable


class OpenHistory(DagsterSqliteStorage):
    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        runs, events, schedules = (str(Path(base_dir, name)) for name in ("history", "history/runs", "schedules"))
        if not all(Path(*file).exists() for file in ((runs, "runs.db"), (schedules, "schedules.db"))):
            DagsterSqliteStorage(base_dir)  # creates the tables
        self.base_dir, self._inst_data = base_dir, inst_data
        self._run_storage = _Runs(create_db_conn_string(runs, "runs"))
        self._event_log_storage = _Events(events)
        self._schedule_storage = SqliteScheduleStorage(create_db_conn_string(schedules, "schedules"))

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> OpenHistory:
        return cls(config_value["base_dir"], inst_data)


class _Runs(SqliteRunStorage):
    def connect(self) -> Any:
        return _engine(self._conn_string).begin()

    def dispose(self) -> None:
        _engine(self._conn_string).dispose()


class _Events(SqliteEventLogStorage):
    def __init__(self, base_dir: str) -> None:
        self._engines: dict[str, sqlalchemy.Engine] = {}
        self._tables = cache(super().has_table)
        self._columns: dict[str, bool] = {}
        super().__init__(base_dir)

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        with self._db_lock:
            if shard not in self._engines:
                self._engines[shard] = _engine(self.conn_string_for_shard(shard))
                with self._engines[shard].begin() as connection:  # Dagster adds the unused tables when it reads a run
                    connection.execute(CreateTable(SqlEventLogStorageTable, if_not_exists=True))
            with self._engines[shard].begin() as connection:
                yield connection

    def has_table(self, table_name: str) -> bool:
        return self._tables(table_name)

    def _has_asset_key_col_on_connection(self, conn: sqlalchemy.Connection, column_name: str) -> bool:
        if column_name not in self._columns:
            self._columns[column_name] = super()._has_asset_key_col_on_connection(conn, column_name)
        return self._columns[column_name]

    def dispose(self) -> None:
        for engine in self._engines.values():
            engine.dispose()
        super().dispose()


@lru_cache(maxsize=8)  # an engine keeps its compiled statements when its connections are closed
def _engine(address: str) -> sqlalchemy.Engine:
    engine = sqlalchemy.create_engine(address, connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS})

    @sqlalchemy.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # A power cut can lose the latest events, but cannot damage the file. The mirror reports them again.
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")

    return engine
