"""Write the site's snapshot: fold the journal into it, or replace it with rebuilt counts."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress

from msgspec import msgpack
from msgspec.structs import replace

from filterd.bayes.counts import Counts
from filterd.errors import StoreError
from filterd.paging import pages
from filterd.store.journal import RECORD, Journal, Snapshot, counts_in, entry_field, new_version
from filterd.store.packing import UnreadableError, decoder, pack_counts

_CHUNK_FEATURES = 1 << 15  # small enough that handling one does not delay mail
_LAST_FEATURE = (1 << 32) - 1
_LEAST_JOURNAL_BYTES = 1 << 19
_GRACE_SECONDS = 3  # for every worker to read the entries that a snapshot has replaced
_MAX_AGE_SECONDS = 86400  # so that forgotten lessons leave the journal of a quiet site too
_PAUSE_SECONDS = 0.005  # between chunks, which leaves most of the worker to the mail
_LEASE_SECONDS = 15
_HEARTBEAT_SECONDS = 2  # within which the holder of a lease writes again
_decode_token = decoder(tuple[float, bytes])


class BusyError(StoreError):
    def __init__(self) -> None:
        super().__init__("another process is rewriting the site's model; try again shortly")


class Lease:
    """The sole right to write a snapshot. It lapses when its holder stops writing."""

    def __init__(self, journal: Journal, token: bytes | None) -> None:
        self._records, self._token = journal.records, token

    async def write(self, put: Mapping[str, bytes], drop: Collection[str] = ()) -> None:
        token = msgpack.encode((time.time(), new_version()))
        put, expect = {**put, "lease": token}, {"lease": self._token}
        if not await self._records.write(RECORD, put, drop=drop, expect=expect):
            raise BusyError
        self._token = token

    async def release(self) -> None:
        await self._records.write(RECORD, {}, drop=["lease"], expect={"lease": self._token})


@asynccontextmanager
async def leased(journal: Journal) -> AsyncIterator[Lease]:
    [token] = await journal.read("lease")
    if token:
        with suppress(UnreadableError):
            if abs(time.time() - _decode_token(token)[0]) < _LEASE_SECONDS:
                raise BusyError
        # The holder's clock may differ from ours. If it writes meanwhile, our write fails.
        await asyncio.sleep(min(_HEARTBEAT_SECONDS, _LEASE_SECONDS))
    lease = Lease(journal, token)
    await lease.write({})
    try:
        yield lease
    finally:
        with suppress(StoreError):
            await lease.release()


async def add_chunks(lease: Lease, snapshot: Snapshot, counts: Counts, start: int) -> Snapshot:
    """Extend an unfinished snapshot with counts whose features begin at `start`."""
    size = len(counts.keys)
    parts = size // _CHUNK_FEATURES + 1
    for part in range(parts):
        rows = slice(size * part // parts, size * (part + 1) // parts)
        piece = Counts(counts.keys[rows], counts.values[rows], counts.totals * (part == 0))
        packed = pack_counts(piece)
        await lease.write({snapshot.chunk_field(len(snapshot.starts)): packed})
        starts = [*snapshot.starts, int(piece.keys[0]) if part else start]
        snapshot = replace(snapshot, starts=starts, size=snapshot.size + len(packed))
    return snapshot


async def tidy(journal: Journal) -> None:
    """Take the next step, if one is due, toward a short journal."""
    snapshot, head = await journal.ends()
    age = time.time() - snapshot.time
    written = head.bytes_written - snapshot.position.bytes_written
    if snapshot.first_entry <= snapshot.position.number and any(
        await journal.read(entry_field(snapshot.position.number))
    ):
        if abs(age) > _GRACE_SECONDS:
            await _trim(journal, snapshot)
    elif written > max(_LEAST_JOURNAL_BYTES, snapshot.size // 4) or (
        written and age > _MAX_AGE_SECONDS
    ):
        with suppress(BusyError):
            await compact(journal)


async def _trim(journal: Journal, snapshot: Snapshot) -> None:
    expect = {"snapshot": msgpack.encode(snapshot)}
    async for numbers in pages(range(snapshot.first_entry, snapshot.position.number + 1), 1000):
        await journal.records.write(RECORD, {}, drop=[*map(entry_field, numbers)], expect=expect)


async def compact(journal: Journal) -> None:
    async with leased(journal) as lease:
        old, head = await journal.ends()
        await _trim(journal, old)
        entries = journal.entries(old.position, head)
        changes = [await asyncio.to_thread(counts_in, page) async for page in entries]
        new = Snapshot(head, 0, old.position.number + 1, 1 - old.side)
        starts = old.starts or [0]
        for index, (start, end) in enumerate(
            zip(starts, [*starts[1:], _LAST_FEATURE + 1], strict=True)
        ):
            terms = [change.between(start, end - 1) for change in changes]
            if index == 0:
                terms += [Counts(totals=change.totals) for change in changes]
            if old.starts:
                terms.append(await journal.chunk(old, index))
            new = await add_chunks(lease, new, await asyncio.to_thread(Counts.sum, terms), start)
            await asyncio.sleep(_PAUSE_SECONDS)
        replaced = [old.chunk_field(index) for index in range(len(old.starts))]
        await lease.write({"snapshot": msgpack.encode(replace(new, time=time.time()))}, replaced)
