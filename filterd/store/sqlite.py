"""Records in a SQLite file, which the processes of one host share.

Reads never wait in WAL mode, so they run on the event loop. Writes wait for the disk and for
each other, so they run in a thread.
"""

import asyncio
import os
import sqlite3
import time
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path

from filterd.state import create_private
from filterd.store.calls import calling
from filterd.store.records import Read

_PAGE = 500
_BUSY_SECONDS = 10
_LAST_CHARACTER = "\U0010ffff"
_LIVE = "(expires IS NULL OR expires > ?)"
_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS fields (
    record TEXT NOT NULL, field TEXT NOT NULL, expires REAL, value BLOB NOT NULL,
    PRIMARY KEY (record, field)
);
CREATE INDEX IF NOT EXISTS expiring ON fields (expires) WHERE expires IS NOT NULL;
"""
_SETTINGS = """
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
PRAGMA journal_size_limit = 16777216;
"""


class SqliteRecords:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(1)
        self._connections: list[sqlite3.Connection] = []
        self._opened: os.stat_result | None = None

    def _calling(self) -> AbstractContextManager[None]:
        return calling(str(self._path), sqlite3.Error, OSError)

    def _connect(self) -> sqlite3.Connection:
        create_private(self._path, _empty_database)
        connection = sqlite3.connect(
            self._path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.executescript(_SCHEMA + _SETTINGS)
        self._connections.append(connection)
        self._opened = self._opened or self._path.stat()
        return connection

    def _require_same_file(self) -> None:
        """In WAL mode, SQLite would go on writing to a file that has been deleted."""
        with suppress(FileNotFoundError):
            if self._opened and os.path.samestat(self._opened, self._path.stat()):
                return
        raise OSError("the file has been deleted or replaced; restart filterd")

    _reader = cached_property(_connect)
    _writer = cached_property(_connect)

    async def read(self, *reads: Read) -> list[list[bytes | None]]:
        with self._calling():
            return [_select(self._reader, record, fields) for record, fields in reads]

    async def write(
        self,
        record: str,
        put: Mapping[str, bytes],
        *,
        drop: Collection[str] = (),
        expect: Mapping[str, bytes | None] | None = None,
        lifetime: int | None = None,
    ) -> bool:
        def transact() -> bool:
            with self._writer as writer:
                writer.execute("BEGIN IMMEDIATE")
                self._require_same_file()
                if expect and _select(writer, record, list(expect)) != list(expect.values()):
                    return False
                writer.execute("DELETE FROM fields WHERE expires <= ?", [time.time()])
                writer.executemany(
                    "INSERT INTO fields (record, field, value) VALUES (?, ?, ?)"
                    " ON CONFLICT (record, field) DO UPDATE SET value = excluded.value",
                    [(record, *field) for field in put.items()],
                )
                writer.executemany(
                    "DELETE FROM fields WHERE record = ? AND field = ?",
                    [(record, field) for field in drop],
                )
                if lifetime:
                    expires = time.time() + lifetime
                    writer.execute(
                        "UPDATE fields SET expires = ? WHERE record = ?", (expires, record)
                    )
            return True

        with self._calling():
            return await asyncio.get_running_loop().run_in_executor(self._thread, transact)

    async def fields(self, record: str, prefix: str = "") -> AsyncIterator[dict[str, bytes]]:
        query = (
            f"SELECT field, value FROM fields WHERE record = ? AND {_LIVE}"
            " AND field >= ? AND field < ? ORDER BY field LIMIT ?"
        )
        first = prefix
        while rows := await self._page(query, record, time.time(), first, prefix + _LAST_CHARACTER):
            yield dict(rows)
            first = rows[-1][0] + "\x01"

    async def names(self, prefix: str) -> AsyncIterator[str]:
        # DISTINCT on the key's first column skips from record to record in the index.
        query = (
            "SELECT DISTINCT record, x'' FROM fields"
            " WHERE record >= ? AND record < ? ORDER BY record LIMIT ?"
        )
        first = prefix
        while rows := await self._page(query, first, prefix + _LAST_CHARACTER):
            for record, _ in rows:
                yield record
            first = rows[-1][0] + "\x01"

    async def _page(self, query: str, *arguments: object) -> list[tuple[str, bytes]]:
        await asyncio.sleep(0)  # a long scan must not hold up mail
        with self._calling():
            return self._reader.execute(query, (*arguments, _PAGE)).fetchall()

    async def warnings(self) -> list[str]:
        return []

    async def close(self) -> None:
        self._thread.shutdown()
        for connection in self._connections:
            connection.close()


def _empty_database(path: Path) -> None:
    # Two processes that switch one file to WAL at once can fail without waiting.
    connection = sqlite3.connect(path)
    connection.executescript(_SCHEMA)
    connection.close()


def _select(
    connection: sqlite3.Connection, record: str, fields: Sequence[str]
) -> list[bytes | None]:
    query = (
        f"SELECT field, value FROM fields WHERE record = ? AND {_LIVE}"
        f" AND field IN ({','.join('?' * len(fields))})"
    )
    found = dict(connection.execute(query, (record, time.time(), *fields)))
    return list(map(found.get, fields))
