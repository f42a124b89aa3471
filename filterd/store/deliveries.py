"""Notes of who already has a message whose SMTP delivery partly failed, so the retry skips them.

A wrong note would lose mail, while a missing one only duplicates it. So a note is taken out of
the store before it is obeyed, and any trouble with the store counts as there being no note.

Hardly any mail has a note. To spare the rest a hash and a round trip, one small record says which
senders may have one, and each worker trusts its copy of that record for a moment.
"""

import asyncio
import hashlib
import logging
import time
import zlib
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from filterd.errors import StoreError
from filterd.logs import log
from filterd.store.records import Records

LIFETIME_SECONDS = 7 * 86400  # longer than mail servers retry
STORE_SECONDS = 1.0  # the longest that mail waits for one step here
TRUST_SECONDS = 0.25  # how long a worker trusts its copy of the senders
_PAUSE_SECONDS = 5.0  # how long the store is left alone after it failed
_SENDERS = "delivery-senders"  # bucket of senders -> when its last note expires
_BUCKETS = 256
_MARK_BYTES = 16


@dataclass(frozen=True, slots=True)
class Note:
    """Recipients appear as their `mark`, so the store holds no address."""

    delivered: frozenset[bytes] = frozenset()
    waiting: frozenset[bytes] = frozenset()


def mark(address: bytes) -> bytes:
    return hashlib.sha256(address).digest()[:_MARK_BYTES]


class Deliveries:
    """`key` is a message's fingerprint. No method raises for a fault of the store."""

    def __init__(self, records: Records, bypassed: Callable[[], bool]) -> None:
        self._records = records
        self._bypassed = bypassed
        self._buckets: set[str] = set()
        self._trusted_until = 0.0
        self._paused_until = 0.0
        self._refreshing = asyncio.Lock()

    async def may_have_note(self, sender: bytes) -> bool:
        asked = time.monotonic()
        if asked >= self._trusted_until:
            async with self._refreshing:
                if asked >= self._trusted_until and self._available():
                    await self._refresh()
        return bool(self._buckets) and _bucket(sender) in self._buckets and self._available()

    async def take(self, key: str, recipients: Iterable[bytes]) -> Note:
        """Remove and return the note, if one of these marks is waiting in it. Else an empty one."""
        record, names = f"delivery:{key}", ("delivered", "waiting")
        async with self._step():
            [values] = await self._records.read((record, names))
            note = Note(*map(_unpack, values))
            if note.waiting.isdisjoint(recipients):
                return Note()
            # Of two identical messages that arrive together, only one is the retry.
            unchanged = dict(zip(names, values, strict=True))
            if await self._records.write(record, {}, drop=names, expect=unchanged):
                return note
        return Note()

    async def leave(self, key: str, sender: bytes, note: Note) -> None:
        """Store a note, and return once every worker would find it."""
        if self._bypassed():
            return
        fields = {"delivered": b"".join(note.delivered), "waiting": b"".join(note.waiting)}
        expiry = {_bucket(sender): b"%d" % (time.time() + LIFETIME_SECONDS)}
        async with self._step():
            await self._records.write(_SENDERS, expiry, lifetime=LIFETIME_SECONDS)
            await self._records.write(f"delivery:{key}", fields, lifetime=LIFETIME_SECONDS)
            self._paused_until = 0.0
        await asyncio.sleep(TRUST_SECONDS + 0.01)

    async def _refresh(self) -> None:
        started, now = time.monotonic(), time.time()
        async with self._step():
            self._buckets = {
                bucket
                async for page in self._records.fields(_SENDERS)
                for bucket, expiry in page.items()
                if expiry.isdigit() and int(expiry) > now
            }
            self._trusted_until = started + TRUST_SECONDS

    def _available(self) -> bool:
        return time.monotonic() >= self._paused_until and not self._bypassed()

    @asynccontextmanager
    async def _step(self) -> AsyncIterator[None]:
        """Where the store fails or is slow, skip the rest of the block and leave it alone."""
        try:
            async with asyncio.timeout(STORE_SECONDS):
                yield
        except (StoreError, TimeoutError) as error:
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
            log("delivery-notes-failed", logging.WARNING, cause=str(error) or "the store is slow")


def _bucket(sender: bytes) -> str:
    return str(zlib.crc32(sender) % _BUCKETS)


def _unpack(marks: bytes | None) -> frozenset[bytes]:
    marks = marks or b""
    return frozenset(marks[at : at + _MARK_BYTES] for at in range(0, len(marks), _MARK_BYTES))
