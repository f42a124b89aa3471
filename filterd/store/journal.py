"""The site's record: a snapshot of its counts, and a journal of the changes since.

Each entry names the one before it, so a reader notices a restore or a failover. A mark for
each reporter tells which version of their record the site has, so no change is added twice.
"""

import os
from collections.abc import AsyncIterator
from typing import NamedTuple

from msgspec import Struct, msgpack

from filterd.bayes.counts import Counts
from filterd.errors import DamagedModelError
from filterd.store.packing import decoder, unpack_counts
from filterd.store.records import Records

RECORD = "site"
MARK = "mark:"
_PAGE_BYTES = 1 << 19


class Position(NamedTuple):
    number: int
    version: bytes
    bytes_written: int  # to the journal, ever


class Change(Struct, frozen=True, array_like=True):
    """What the step from one version of a reporter's record to the next does to the site."""

    reporter: bytes  # their tag
    version_before: bytes | None
    version: bytes | None  # None where nothing is left of the reporter
    counts: bytes


class Entry(Struct, frozen=True, array_like=True):
    previous: bytes
    position: Position
    change: Change


class Snapshot(Struct, frozen=True, array_like=True):
    position: Position
    time: float
    first_entry: int = 1  # the journal may still hold the entries from here to its position
    side: int = 0  # of two, so that the next snapshot is written beside this one
    starts: list[int] = []  # each chunk's first feature
    size: int = 0

    def chunk_field(self, index: int) -> str:
        return f"chunk:{self.side}:{index}"


class BrokenChainError(DamagedModelError):
    """The site has moved on, or back, from what the reader holds. Reading afresh may work."""

    def __init__(self) -> None:
        super().__init__("the site's model is incomplete; run `filterd check --rebuild`")


decode_head = decoder(Position)
decode_change = decoder(Change)
decode_snapshot = decoder(Snapshot)
_decode_entry = decoder(Entry)


def new_version() -> bytes:
    return os.urandom(8)


def entry_field(number: int) -> str:
    return f"entry:{number}"


class Journal:
    def __init__(self, records: Records) -> None:
        self.records = records

    async def read(self, *fields: str) -> list[bytes | None]:
        return (await self.records.read((RECORD, fields)))[0]

    async def ends(self) -> tuple[Snapshot, Position]:
        snapshot, head = await self.read("snapshot", "head")
        if not (snapshot and head):
            raise BrokenChainError
        return decode_snapshot(snapshot), decode_head(head)

    async def append(
        self, head: Position, user: str, mark: bytes | None, change: Change
    ) -> Position | None:
        """Add a change, unless the head or the user's mark has moved."""
        new = Position(head.number + 1, new_version(), head.bytes_written + len(change.counts))
        entry = Entry(head.version, new, change)
        put = {"head": msgpack.encode(new), entry_field(new.number): msgpack.encode(entry)}
        if change.version:
            put[MARK + user] = change.version
        if mark != change.version_before:  # one of the two records lost a write, so rebuild
            put["drift"] = b"1"
        drop = [] if change.version else [MARK + user]
        expect = {"head": msgpack.encode(head), MARK + user: mark}
        return new if await self.records.write(RECORD, put, drop=drop, expect=expect) else None

    async def entries(self, start: Position, end: Position) -> AsyncIterator[list[Entry]]:
        """The entries after start, up to end, a page at a time."""
        while start.number < end.number:
            count, size = end.number - start.number, end.bytes_written - start.bytes_written
            count = max(1, min(count, 256, count * _PAGE_BYTES // max(size, 1)))
            page = []
            numbers = range(start.number + 1, start.number + 1 + count)
            for packed in await self.read(*map(entry_field, numbers)):
                if not packed or (entry := _decode_entry(packed)).previous != start.version:
                    raise BrokenChainError
                page.append(entry)
                start = entry.position
            yield page
        if start != end:
            raise BrokenChainError

    async def chunk(self, snapshot: Snapshot, index: int) -> Counts:
        current, chunk = await self.read("snapshot", snapshot.chunk_field(index))
        if not chunk or current != msgpack.encode(snapshot):
            raise BrokenChainError
        return unpack_counts(chunk)

    async def pieces(self, snapshot: Snapshot, end: Position) -> AsyncIterator[Counts]:
        """Counts that add up to the site's at that position."""
        for index in range(len(snapshot.starts)):
            yield await self.chunk(snapshot, index)
        async for page in self.entries(snapshot.position, end):
            yield counts_in(page)

    async def marks(self) -> dict[str, bytes]:
        return {
            name.removeprefix(MARK): version
            async for page in self.records.fields(RECORD, MARK)
            for name, version in page.items()
        }


def counts_in(entries: list[Entry]) -> Counts:
    return Counts.sum(unpack_counts(entry.change.counts) for entry in entries)
