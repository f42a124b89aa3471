"""The work that no message or report waits for: refits, repairs, compaction and expiry."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from filterd.engine.audit import Audit
from filterd.engine.breaker import Breaker
from filterd.engine.refits import Refits, is_due, is_overdue
from filterd.engine.retention import Retention
from filterd.errors import DamagedModelError, FilterdError, StoreError
from filterd.logs import log, log_bug
from filterd.store.ledger import Ledger
from filterd.store.reporters import State
from filterd.store.snapshots import BusyError, tidy

_TICK_SECONDS = 0.5
_QUIET_SECONDS = 0.5  # with no report, after which a burst is over
_FIRST_SWEEP_SECONDS = 10
_SWEEP_SECONDS = 6 * 3600


class Upkeep:
    def __init__(
        self, ledger: Ledger, refits: Refits, retention: Retention, audit: Audit, breaker: Breaker
    ) -> None:
        self._ledger, self._cache, self._journal = ledger, ledger.cache, ledger.journal
        self._refits, self._retention = refits, retention
        self._audit, self._breaker = audit, breaker
        self._refit_times: dict[str, float] = {}

    def note_report(self, user: str, state: State) -> None:
        if is_due(state):
            self._refit_times[user] = 0 if is_overdue(state) else time.monotonic() + _QUIET_SECONDS

    async def run_forever(self, leader: bool) -> None:
        """Every worker follows the store and ends its own bursts. The leader does the rest."""
        async with asyncio.TaskGroup() as chores:
            chores.create_task(_repeat(self._follow, _TICK_SECONDS))
            chores.create_task(_repeat(lambda: self.settle(time.monotonic()), _TICK_SECONDS / 5))
            if leader:
                chores.create_task(_repeat(self.mend, _TICK_SECONDS))
                await asyncio.sleep(_FIRST_SWEEP_SECONDS)
                await _repeat(self.sweep, _SWEEP_SECONDS)

    async def _follow(self) -> None:
        """Keep up with the journal while no mail comes, and look into doubtful records."""
        try:
            await self._cache.fresh([])
        except FilterdError as error:
            self._breaker.trip(error)
            raise
        while self._cache.suspects:
            user = self._cache.suspects.pop()
            await self._ledger.publish(user)
            if (await self._cache.fresh([user]))[0].damaged:
                await self._rebuild("a user's counts are missing")

    async def settle(self, until: float = float("inf")) -> None:
        """Run the refits that bursts of reports have made due."""
        for user in [user for user, due in self._refit_times.items() if due <= until]:
            due = self._refit_times.pop(user, until)
            try:
                await self._refits.settle(user)
            except StoreError:
                self._refit_times.setdefault(user, due)
                raise

    async def mend(self) -> None:
        """Rebuild the site if it has lost something, and otherwise keep its journal short."""
        try:
            await self._cache.fresh([])
            if any(await self._journal.read("drift")):
                await self._rebuild("the store has lost a write or a record")
            await tidy(self._journal)
        except DamagedModelError:
            await self._rebuild("the site's counts are missing")

    async def _rebuild(self, cause: str) -> None:
        with suppress(BusyError):
            await self._audit.rebuild()
            log("model-rebuilt", logging.WARNING, cause=cause)

    async def sweep(self) -> None:
        """Visit every reporter: expire lessons, and finish what a crash cut short."""
        reporters = self._ledger.reporters
        marked = await self._journal.marks()
        for user in {name async for name in reporters.names()} | marked.keys():
            try:
                await self._visit(user, marked.get(user))
            except DamagedModelError:  # which must not keep the others from their turn
                await self._rebuild("a user's counts are missing")
                await self._visit(user, None)
            await asyncio.sleep(0.001)  # leave most of the worker to the mail

    async def _visit(self, user: str, mark: bytes | None) -> None:
        reporters = self._ledger.reporters
        if (await reporters.find(user, []))[0] != mark:
            await self._ledger.publish(user)
        state = await reporters.state(user)
        await self._retention.expire(user, state)
        await self._retention.cap(user, state)
        if is_due(state) or state.unweighed:
            await self._refits.settle(user)


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        pause = seconds
        try:
            await chore()
        except FilterdError as error:  # the breaker and the metrics tell of a store that is down
            log("upkeep-postponed", logging.DEBUG, cause=error)
            pause = min(max(seconds, 1), 60)
        except Exception:
            log_bug("upkeep-failed")
            pause = max(seconds, 60)
        await asyncio.sleep(pause)
