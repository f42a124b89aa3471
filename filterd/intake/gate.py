"""Accept clients on a socket, turn away the untrusted and the surplus, and shut down gently."""

import asyncio
import logging
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import lru_cache
from ipaddress import IPv6Address, ip_address
from typing import Any, Protocol

from filterd.config import Config, Listener
from filterd.logs import log
from filterd.metrics import ListenerMetrics

FINISH_SECONDS = 30  # how long a shutdown waits for the messages in flight
GRACE_SECONDS = 0.5  # of those, the time in which a connected client may still begin one
_LINGER_SECONDS = 5
_BACKLOG = 1024
# From Python 3.13 a closing server removes its socket's file, which other workers still use.
_KEEP_FILE: dict[str, Any] = {"cleanup_socket": False} if sys.version_info >= (3, 13) else {}


async def accept_on(
    sock: socket.socket, new_client: Callable[[], asyncio.BaseProtocol]
) -> asyncio.Server:
    """Start accepting on a bound TCP or Unix socket, which other workers may share."""
    loop = asyncio.get_running_loop()
    if sock.family == socket.AF_UNIX:
        return await loop.create_unix_server(new_client, sock=sock, backlog=_BACKLOG, **_KEEP_FILE)
    return await loop.create_server(new_client, sock=sock, backlog=_BACKLOG)


def hang_up(transport: asyncio.WriteTransport) -> None:
    """Close after what has been written, unless the client never reads it."""
    transport.close()
    if transport.get_write_buffer_size():
        asyncio.get_running_loop().call_later(_LINGER_SECONDS, transport.abort)


class Client(Protocol):
    def close_if_idle(self) -> None:
        """Hang up, unless a message is in flight."""


class Gate:
    """One listener's clients in one worker. A client's task calls `admit`, and `leave` last."""

    def __init__(self, listener: Listener, config: Config) -> None:
        self.name = listener.listen
        self.metrics = ListenerMetrics(self.name)
        self.closing = False
        self._is_tcp = not listener.endpoint.path
        self._networks = config.networks
        self._limit = config.limits.connections
        self._clients: dict[Client, asyncio.Task[Any]] = {}
        self._trusts = lru_cache(maxsize=256)(self._in_trusted_networks)

    def admit(self, client: Client, peer: Any) -> str | None:
        """Why the client is refused, or None. A Unix socket's permissions are its only guard."""
        if self._is_tcp and not peer:  # it has reset the connection, yet what it sent can be read
            return "the client has gone"
        if self._is_tcp and not self._trusts(peer[0]):
            return self._refuse(f"{peer[0]} is not in trusted_networks")
        if len(self._clients) >= self._limit:
            return self._refuse("too many connections (limits.connections)")
        if self.closing:
            return "shutting down"
        task = asyncio.current_task()
        assert task
        self._clients[client] = task
        self.metrics.connections.inc()
        return None

    def leave(self, client: Client) -> None:
        if self._clients.pop(client, None):
            self.metrics.connections.dec()

    @asynccontextmanager
    async def open(
        self, sock: socket.socket, new_client: Callable[[], asyncio.BaseProtocol]
    ) -> AsyncIterator[None]:
        server = await accept_on(sock, new_client)
        try:
            yield
        finally:
            server.close()
            await self._finish()

    async def _finish(self) -> None:
        # A client that has only just connected is about to send, and a 421 would defer its mail.
        await asyncio.sleep(0.001)  # lets the last one accepted reach `admit`
        await self._wait(GRACE_SECONDS)
        self.closing = True
        for client in list(self._clients):
            client.close_if_idle()
        await self._wait(FINISH_SECONDS - GRACE_SECONDS)
        # Their senders have had no 250, so they still hold the mail.
        for task in self._clients.values():
            task.cancel()
        await asyncio.gather(*self._clients.values(), return_exceptions=True)

    async def _wait(self, seconds: float) -> None:
        if self._clients:
            await asyncio.wait(self._clients.values(), timeout=seconds)

    def _in_trusted_networks(self, host: str) -> bool:
        address = ip_address(host)
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return any(address in network for network in self._networks)

    def _refuse(self, cause: str) -> str:
        self.metrics.refused_connections.inc()
        log("connection-refused", logging.WARNING, listener=self.name, cause=cause)
        return cause
