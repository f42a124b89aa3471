"""Prove that every model equals the sum of its lessons, and make it so where it does not."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from filterd import metrics
from filterd.bayes.counts import Counts, Layers
from filterd.errors import DamagedModelError, StoreError
from filterd.paging import pages
from filterd.store.format import Format, require_format
from filterd.store.journal import (
    MARK,
    RECORD,
    Position,
    Snapshot,
    counts_in,
    new_version,
)
from filterd.store.ledger import Ledger, model_fields, tally
from filterd.store.lessons import counts_of
from filterd.store.reporters import MODEL_FIELDS, State, UserModel, model_from, record_of, tag_of
from filterd.store.snapshots import Lease, add_chunks, leased
from filterd.verdict import SITE

_ATTEMPTS = 3
_RECOUNT_ATTEMPTS = 200
_SUM_FEATURES = 1 << 20


@dataclass(frozen=True, slots=True)
class _Recount:
    """A reporter's record as stored, beside what its lessons add up to."""

    stored: UserModel
    state: State
    own: Counts
    site: Counts

    @property
    def agrees(self) -> bool:
        stored = self.stored
        counts = stored.counts.base + stored.counts.recent
        return not stored.damaged and stored.state == self.state and counts == self.own

    @property
    def remains(self) -> bool:
        return bool(self.state.lessons or self.state.thresholds)


class _Sum:
    """Adds up many Counts in memory that is in proportion to the result."""

    def __init__(self) -> None:
        self._terms = [Counts()]
        self._waiting = 0

    async def add(self, counts: Counts) -> None:
        self._terms.append(counts)
        self._waiting += len(counts.keys)
        if self._waiting > max(_SUM_FEATURES, len(self._terms[0].keys)):
            await self.total()

    async def total(self) -> Counts:
        if self._waiting > _SUM_FEATURES // 16:
            self._terms = [await asyncio.to_thread(Counts.sum, self._terms)]
        self._terms, self._waiting = [Counts.sum(self._terms)], 0
        return self._terms[0]


class Audit:
    def __init__(self, ledger: Ledger, store_format: Format) -> None:
        self._ledger, self._format = ledger, store_format
        self._journal, self._reporters = ledger.journal, ledger.reporters
        self._records = ledger.journal.records

    async def check(self) -> list[str]:
        """The faults, in words. Reports may arrive meanwhile; one cut short is finished."""
        for _ in range(_ATTEMPTS):
            with suppress(DamagedModelError):  # perhaps only compacted under us
                await self._ledger.cache.fresh([])
                return await self._compare()
        return ["the site's counts are missing or incomplete"]

    async def _compare(self) -> list[str]:
        faults, versions, difference = [], {}, _Sum()
        snapshot, start = await self._journal.ends()
        async for piece in self._journal.pieces(snapshot, start):
            await difference.add(piece)
        async for user in self._reporters.names():
            recount = await self._recount(user)
            await self._ledger.publish(user)
            await difference.add(-recount.site)
            versions[tag_of(user)] = recount.stored.version if recount.remains else None
            if not recount.agrees:
                faults.append(f"the counts of {user or 'the site'} differ from their lessons")
        async for counts in self._changes_since(start, versions):
            await difference.add(counts)
        if await difference.total() != Counts():
            faults.append("the site's counts differ from the sum of all lessons")
        return faults

    async def _changes_since(
        self, start: Position, versions: dict[bytes, bytes | None]
    ) -> AsyncIterator[Counts]:
        """The changes made during the check that were in a record by the time that it was read."""
        _, head = await self._journal.ends()
        entries = [one async for page in self._journal.entries(start, head) for one in page]
        last_read = {
            entry.change.reporter: entry.position.number
            for entry in entries
            if entry.change.version == versions.get(entry.change.reporter)
        }
        seen = [
            one for one in entries if one.position.number <= last_read.get(one.change.reporter, 0)
        ]
        async for page in pages(seen, 64):
            yield counts_in(page)

    async def rebuild(self) -> None:
        """Recount every model. Reports are refused meanwhile, and cached models go on scoring."""
        require_format((await self._journal.read("format"))[0], self._format)
        async with leased(self._journal) as lease:
            await lease.write({"format": msgspec.json.encode(self._format)}, drop=["head"])
            async for page in self._records.fields(RECORD):
                await lease.write({}, drop=page.keys() - {"lease", "format"})
            site = _Sum()
            async for user in self._reporters.names():
                recount, version = await self._repair(user, lease)
                await lease.write({MARK + user: version} if version and recount.remains else {})
                await site.add(recount.site)
            position = Position(0, new_version(), 0)
            snapshot = await add_chunks(
                lease, Snapshot(position, time.time()), await site.total(), 0
            )
            ends = {"snapshot": snapshot, "head": position}
            await lease.write({name: msgspec.msgpack.encode(end) for name, end in ends.items()})
        metrics.rebuilds.inc()

    async def _repair(self, user: str, lease: Lease) -> tuple[_Recount, bytes | None]:
        """The recount, and the version of the record that agrees with it."""
        while not (recount := await self._recount(user, lease)).agrees:
            fields = model_fields(
                UserModel(new_version(), recount.state, Layers(recount.own)), None
            )
            expect = {"version": recount.stored.version}
            put, drop = (fields, ["outbox"]) if recount.remains else ({}, [*fields, "outbox"])
            await self._records.write(record_of(user), put, drop=drop, expect=expect)
        return recount, recount.stored.version

    async def _recount(self, user: str, lease: Lease | None = None) -> _Recount:
        for _ in range(_RECOUNT_ATTEMPTS):
            [fields] = await self._records.read((record_of(user), MODEL_FIELDS))
            stored = model_from(fields, None)
            state = replace(stored.state, hams=0, spams=0, unweighed=0)
            own, site = _Sum(), _Sum()
            async for page in self._reporters.taught(user, await self._reporters.lessons(user)):
                state = tally(state, [taught.lesson for taught in page], +1)
                await own.add(counts_of(page if user != SITE else [], "user"))
                await site.add(counts_of(page, "site"))
                if lease:
                    await lease.write({})
            if (await self._reporters.find(user, []))[0] == stored.version:
                if stored.version and not stored.damaged:
                    state = replace(state, oldest=stored.state.oldest)  # only a lower bound
                return _Recount(stored, state, await own.total(), await site.total())
        raise StoreError(f"the lessons of {user or 'the site'} keep changing; try again later")
