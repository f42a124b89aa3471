"""A timeout that costs no timer to start or stop, as both happen several times a message."""

import asyncio
from collections.abc import Callable
from time import monotonic

# A peer has to move this much in each period, or one that trickles bytes would stay for ever.
PROGRESS_BYTES = 4096


class Watchdog:
    """Calls `expire` once, if it is ever left running for `seconds`. It begins stopped."""

    def __init__(self, seconds: float, expire: Callable[[], None]) -> None:
        self._seconds = seconds
        self._expire: Callable[[], None] | None = expire
        self._since: float | None = None
        self._bytes = 0
        self._timer = asyncio.get_running_loop().call_later(seconds, self._check)

    def restart(self) -> None:
        self._since = monotonic()
        self._bytes = 0

    def count(self, size: int) -> None:
        """Restart once enough bytes have moved."""
        self._bytes += size
        if self._bytes >= PROGRESS_BYTES:
            self.restart()

    def stop(self) -> None:
        self._since = None

    def close(self) -> None:
        self._timer.cancel()
        self._expire = None  # it refers to the owner, which can now be freed at once

    def _check(self) -> None:
        left = self._seconds - (0 if self._since is None else monotonic() - self._since)
        if left > 0:
            self._timer = asyncio.get_running_loop().call_later(left + 0.001, self._check)
        elif self._expire:
            self._expire()
