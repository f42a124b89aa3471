"""A listener's next hop: its idle connections, and the extensions that filterd offers for it."""

import asyncio
import logging

from filterd.config import Config, Listener
from filterd.logs import log
from filterd.metrics import ListenerMetrics
from filterd.proxy.connection import CONNECT_SECONDS, Connection, Extensions
from filterd.proxy.replies import Reply
from filterd.proxy.tls import next_hop_context

# These are promises about the rest of the way, so filterd makes them only if the next hop does.
RELAYED_EXTENSIONS = (b"SIZE", b"8BITMIME", b"SMTPUTF8", b"DSN")


class NextHop:
    def __init__(self, listener: Listener, config: Config, metrics: ListenerMetrics) -> None:
        self.address = listener.hop
        self._metrics = metrics
        self._config = config
        self._tls = next_hop_context(listener)
        self._idle: dict[Connection, None] = {}  # an ordered set
        self._asking = asyncio.Lock()
        self._attempts = 0
        # Until it has been reached, assume all: a sender bounces mail that needs a missing one.
        self.extensions: Extensions = {name: [] for name in RELAYED_EXTENSIONS}
        self.size_limit = 0  # as in RFC 1870 section 4, zero is no limit

    async def offer(self) -> dict[bytes, bytes]:
        """The relayed extensions for a greeting, each with its line."""
        if not self._idle:
            await self._ask_extensions()
        lines = {name: name for name in RELAYED_EXTENSIONS if name in self.extensions}
        if b"SIZE" in lines:
            ours = self._config.limits.message_bytes
            lines[b"SIZE"] = b"SIZE %d" % min(self.size_limit or ours, ours)
        return lines

    def take_idle(self) -> Connection | None:
        if not self._idle:
            return None
        connection, _ = self._idle.popitem()  # the newest, so that a surplus expires
        connection.idle.stop()
        return connection

    async def connect(self, seconds: float = CONNECT_SECONDS) -> Connection:
        """A new connection, which may have failed."""
        connection = Connection(self._config.limits.next_hop_seconds, self._forget)
        await connection.open(self.address, self._config.hostname, self._tls, seconds)
        if not connection.failure:
            self.extensions = connection.extensions
            size = b"".join(self.extensions.get(b"SIZE", ())[:1])
            self.size_limit = int(size[:20]) if size.isdigit() else 0
        return connection

    def give_back(self, connection: Connection) -> None:
        if not connection.failure:
            connection.idle.restart()
            self._idle[connection] = None

    def count(self, reply: Reply) -> None:
        outcome = "accepted" if reply.accepted else "refused" if reply.permanent else "deferred"
        self._metrics.next_hop[outcome].inc()

    def close(self) -> None:
        for connection in list(self._idle):
            connection.close()

    async def _ask_extensions(self) -> None:
        """Clients that greet together share one attempt, whose connection the next MAIL uses."""
        before = self._attempts
        async with self._asking:
            if self._attempts == before:
                self.give_back(await self.connect())
                self._attempts += 1

    def _forget(self, connection: Connection) -> None:
        if connection in self._idle:
            del self._idle[connection]
        elif connection.failure and not connection.expected_to_close:
            self._metrics.next_hop["failed"].inc()
            cause = connection.failure.text
            log("next-hop-failed", logging.WARNING, next_hop=str(self.address), cause=cause)
