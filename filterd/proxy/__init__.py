"""The SMTP and LMTP proxy. docs/message-path.md follows a message through it."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from filterd.config import Config, Listener
from filterd.engine import Engine
from filterd.intake.gate import Gate
from filterd.proxy.next_hop import NextHop
from filterd.proxy.relay import Relay
from filterd.proxy.session import Session
from filterd.proxy.tls import check_tls, listener_context

__all__ = ["check_tls", "serving"]


@asynccontextmanager
async def serving(
    sock: socket.socket, listener: Listener, config: Config, engine: Engine
) -> AsyncIterator[None]:
    """Serve on a bound socket. Leaving stops accepting and finishes the messages in flight."""
    gate = Gate(listener, config)
    tls = listener_context(listener)
    with closing(NextHop(listener, config, gate.metrics)) as next_hop:
        relay = Relay(listener, config, engine, next_hop, gate.metrics)
        async with gate.open(sock, lambda: Session(config, gate, relay, tls)):
            yield
