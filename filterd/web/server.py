"""Put the routes behind the gate, and serve them on a socket."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from filterd import __version__, metrics
from filterd.config import Config
from filterd.engine import Engine
from filterd.web import console, messages, overview, status, users
from filterd.web.exchange import CONFIG, ENGINE
from filterd.web.gate import gate

SHUTDOWN_SECONDS = 10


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
    runner = web.AppRunner(
        build_app(config, engine, token),
        access_log=None,
        keepalive_timeout=config.limits.idle_seconds,
        shutdown_timeout=SHUTDOWN_SECONDS,
    )
    await runner.setup()
    try:
        await web.SockSite(runner, sock).start()
        yield
    finally:
        await runner.cleanup()
