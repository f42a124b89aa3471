"""Keep mail from waiting on a store that has just failed."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from filterd import metrics
from filterd.errors import DamagedModelError, FilterdError
from filterd.logs import log
from filterd.verdict import Reason

_PROBE_SECONDS = 0.25


class Breaker:
    """Open from a failure until a probe, made away from the mail's path, succeeds."""

    def __init__(self, probe: Callable[[], Awaitable[object]]) -> None:
        self._probe = probe
        self._probing: asyncio.Task[None] | None = None
        self.reason = Reason.STORE

    @property
    def is_open(self) -> bool:
        return self._probing is not None and not self._probing.done()

    def trip(self, error: Exception) -> None:
        self.reason = _reason_for(error)
        if not self.is_open:
            log("store-failed", logging.WARNING, cause=str(error) or "no answer in time")
            metrics.breaker_open.set(1)
            self._probing = asyncio.create_task(self._wait_for_recovery())

    async def _wait_for_recovery(self) -> None:
        while True:
            await asyncio.sleep(_PROBE_SECONDS)
            try:
                await self._probe()
            except (FilterdError, TimeoutError) as error:
                self.reason = _reason_for(error)
            else:
                metrics.breaker_open.set(0)
                return log("store-recovered")

    def close(self) -> None:
        if self._probing:
            self._probing.cancel()


def _reason_for(error: Exception) -> Reason:
    if isinstance(error, TimeoutError):
        return Reason.DEADLINE
    return Reason.DAMAGED if isinstance(error, DamagedModelError) else Reason.STORE
