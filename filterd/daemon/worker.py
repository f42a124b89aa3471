"""One worker process: an engine, and every listener on an event loop."""

import asyncio
import gc
import signal
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

import uvloop

from filterd import proxy, spamd, web
from filterd.address import Directory
from filterd.admin.spool import drain_forever
from filterd.config import Config
from filterd.daemon.shared_metrics import take_seat
from filterd.daemon.signals import SIGNALS
from filterd.daemon.sockets import Sockets
from filterd.engine import open_engine
from filterd.errors import FilterdError


@dataclass(frozen=True, slots=True)
class Orders:
    config: Config
    token: str
    directory: Directory  # read once, so that a replacement needs no file that may have changed
    leader: bool  # does the work that one worker is enough for
    refuse_on: tuple[type[FilterdError], ...]  # the faults of the store that prevent a start


def work(orders: Orders, seat: int, sockets: Sockets, supervisor: Connection) -> None:
    """Send the supervisor None once serving, or the error that prevents it."""
    take_seat(seat)
    sockets.close_all_but(orders.config, unlink=False)
    for meant_for_the_supervisor in signal.SIGINT, signal.SIGHUP:
        signal.signal(meant_for_the_supervisor, signal.SIG_IGN)
    try:
        uvloop.run(_serve(orders, sockets, supervisor))
    except FilterdError as error:
        supervisor.send(error)


async def _serve(orders: Orders, sockets: Sockets, supervisor: Connection) -> None:
    config, stop, loop = orders.config, asyncio.Event(), asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    loop.add_reader(supervisor, stop.set)  # it sends nothing, so this means that it has died
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)

    async with open_engine(config, directory=orders.directory) as engine:
        try:
            await engine.site()
        except orders.refuse_on:
            raise
        except FilterdError as error:  # mail must flow all the same
            engine.breaker.trip(error)
        ways_in = [web.serving(sockets[config.http.endpoint], config, engine, orders.token)]
        for listener in config.listeners:
            serving = spamd.serving if listener.protocol == "spamd" else proxy.serving
            ways_in.append(serving(sockets[listener.endpoint], listener, config, engine))
        exits = [AsyncExitStack() for _ in ways_in]
        chores = [asyncio.create_task(engine.upkeep.run_forever(orders.leader))]
        try:
            for stack, way_in in zip(exits, ways_in, strict=True):
                await stack.enter_async_context(way_in)
            if orders.leader:
                chores.append(asyncio.create_task(drain_forever(config, engine)))
            gc.freeze()  # so that collections skip all that was made at start
            supervisor.send(None)
            await stop.wait()
        finally:
            loop.remove_reader(supervisor)
            for chore in chores:
                chore.cancel()
            # Together, so that all stop taking work at once.
            await asyncio.gather(*(stack.aclose() for stack in exits))
        with suppress(FilterdError):
            await engine.upkeep.settle()
