"""A listener that speaks SpamAssassin's spamd protocol, for spamc and Exim."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from filterd.config import Config, Listener
from filterd.engine import Engine
from filterd.intake.gate import Gate
from filterd.spamd.connection import Connection
from filterd.spamd.verbs import Verbs

__all__ = ["serving"]


@asynccontextmanager
async def serving(
    sock: socket.socket, listener: Listener, config: Config, engine: Engine
) -> AsyncIterator[None]:
    """Serve on a bound socket. Leaving stops accepting and finishes the requests in flight."""
    gate = Gate(listener, config)
    verbs = Verbs(listener, config, engine, gate.metrics)
    async with gate.open(sock, lambda: Connection(config, gate, verbs)):
        yield
