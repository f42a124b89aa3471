"""Go through long sequences: in pieces, so as not to hold up mail, or several side by side."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")

_IDLE_TURN_SECONDS = 40e-6  # a turn of the event loop that does any work takes longer


async def pages(items: Iterable[Item], size: int) -> AsyncIterator[list[Item]]:
    """The items, `size` at a time. Other tasks run between pages."""
    rest = iter(items)
    while page := list(islice(rest, size)):
        yield page
        if len(page) == size:
            await asyncio.sleep(0)


async def until_idle(seconds: float) -> None:
    """Let other tasks run until the event loop has twice found nothing to do, or time is up."""
    idle_turns, started = 0, time.perf_counter()
    now = started
    while idle_turns < 2 and now - started < seconds:
        await asyncio.sleep(0)
        before, now = now, time.perf_counter()
        idle_turns = idle_turns + 1 if now - before < _IDLE_TURN_SECONDS else 0


def interleave(sequences: Iterable[Sequence[Item]]) -> list[Item]:
    """Each sequence in its own order, spread evenly through the others."""
    places = [
        ((index + 0.5) / len(sequence), item)
        for sequence in sequences
        for index, item in enumerate(sequence)
    ]
    return [item for _, item in sorted(places, key=lambda place: place[0])]
