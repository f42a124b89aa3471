"""Look over a set-up and say what to put right. It contacts only what the settings name."""

from collections.abc import AsyncIterator, Callable

from filterd.admin.doctor import network, permissions, postfix, store
from filterd.admin.doctor.finding import Finding, Level, fine, problem
from filterd.config import Listener
from filterd.engine import Engine
from filterd.errors import ConfigError

__all__ = ["Finding", "Level", "examine"]


async def examine(
    engine: Engine, check_tls: Callable[[Listener], object]
) -> AsyncIterator[Finding]:
    config = engine.config
    yield fine("config", "the settings and the alias map load")
    for listener in config.listeners:
        try:
            check_tls(listener)
        except ConfigError as error:
            yield problem("config", str(error), "Correct the listener's certificate files.")
    async for finding in store.check(engine):
        yield finding
    offers: network.Offers = {}
    for check in (
        permissions.check(config),
        network.check(config, offers),
        postfix.check(config, offers),
    ):
        for finding in check:
            yield finding
