"""What most commands need in order to start: an engine, and the mail that they were given."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import typer

from filterd.cli.terminal import FAILED, Advance, no_progress, warn
from filterd.config import load_config
from filterd.engine import Engine, open_engine
from filterd.sources import Mail, Unreadable, read_mail
from filterd.verdict import SITE

Answer = TypeVar("Answer")


def with_engine(config_path: Path | None, work: Callable[[Engine], Awaitable[Answer]]) -> Answer:
    config = load_config(config_path)

    async def opened() -> Answer:
        async with open_engine(config) as engine:
            return await work(engine)

    return run(opened())


def run(work: Coroutine[object, None, Answer]) -> Answer:
    """Like asyncio.run, whose Ctrl-C waits for an await that reading mail may never reach."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    try:
        return loop.run_until_complete(task)
    finally:
        task.cancel()
        loop.run_until_complete(asyncio.gather(task, return_exceptions=True))
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()


def model_of(engine: Engine, address: str | None) -> str:
    return SITE if address is None else engine.directory.require(address)


class Skipped:
    """Names what could not be read, and remembers it for the exit status."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, item: Unreadable) -> None:
        self.count += 1
        warn(f"skipped {item.source}: {item.cause}")

    def read(self, paths: Iterable[str], advance: Advance = no_progress) -> Iterator[Mail]:
        for path in paths:
            for item in read_mail(path):
                if isinstance(item, Mail):
                    yield item
                    advance(1)
                else:
                    self(item)

    def exit(self) -> None:
        if self.count:
            raise typer.Exit(FAILED)
