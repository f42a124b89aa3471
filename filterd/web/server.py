"""Put the routes behind the gate, and serve them on a socket."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.log import server_logger
from aiohttp.typedefs import Handler

from filterd import __version__, metrics
from filterd.config import Config
from filterd.engine import Engine
from filterd.intake.gate import accept_on
from filterd.logs import log
from filterd.web import console, messages, overview, status, users
from filterd.web.exchange import CONFIG, ENGINE
from filterd.web.gate import gate

FINISH_SECONDS = 10
_POLL_SECONDS = 0.02


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs the bytes of a malformed request, and those may hold the token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


class _InFlight:
    """aiohttp's own shutdown stops reading, so it would drop a report that is still arriving."""

    def __init__(self) -> None:
        self._requests = 0

    @web.middleware
    async def track(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._requests += 1
        try:
            return await handler(request)
        finally:
            self._requests -= 1

    async def finish(self) -> None:
        for _ in range(int(FINISH_SECONDS / _POLL_SECONDS)):
            await asyncio.sleep(_POLL_SECONDS)  # first, for a client that has only just connected
            if not self._requests:
                return


class _Door(asyncio.Protocol):
    """Hands a client to aiohttp, which by itself would let them use up mail's file descriptors."""

    def __init__(self, server: web.Server, config: Config) -> None:
        self._server, self._config = server, config

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        if len(self._server.connections) < self._config.limits.connections:
            transport.set_protocol(handler := self._server())
            handler.connection_made(transport)
            return
        name, cause = self._config.http.listen, "too many connections (limits.connections)"
        metrics.refused_connections.labels(name).inc()
        log("connection-refused", logging.WARNING, listener=name, cause=cause)
        transport.close()


def build_app(config: Config, engine: Engine, token: str) -> web.Application:
    app = web.Application(middlewares=[gate(token, public={*status.PUBLIC, *console.FILES})])
    app[CONFIG], app[ENGINE] = config, engine
    for module in messages, users, overview, status, console:
        app.add_routes(module.routes)
    return app


@asynccontextmanager
async def serving(
    sock: socket.socket, config: Config, engine: Engine, token: str
) -> AsyncIterator[None]:
    """Serve until the block is left, and then finish the requests in flight."""
    metrics.build_info.labels(__version__).set(1)
    server_logger.addFilter(_is_our_fault)
    app, in_flight = build_app(config, engine, token), _InFlight()
    app.middlewares.append(in_flight.track)
    runner = web.AppRunner(
        app,
        access_log=None,
        keepalive_timeout=config.limits.idle_seconds,
        shutdown_timeout=1,  # for what is left after FINISH_SECONDS
    )
    await runner.setup()
    assert runner.server
    listening = await accept_on(sock, partial(_Door, runner.server, config))
    try:
        yield
    finally:
        listening.close()
        await in_flight.finish()
        await runner.cleanup()
