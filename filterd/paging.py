"""Go through long sequences: in pieces, so as not to hold up mail, or several side by side."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


async def pages(items: Iterable[Item], size: int) -> AsyncIterator[list[Item]]:
    """The items, `size` at a time. Other tasks run between pages."""
    rest = iter(items)
    while page := list(islice(rest, size)):
        yield page
        if len(page) == size:
            await asyncio.sleep(0)


def interleave(sequences: Iterable[Sequence[Item]]) -> list[Item]:
    """Each sequence in its own order, spread evenly through the others."""
    places = [
        ((index + 0.5) / len(sequence), item)
        for sequence in sequences
        for index, item in enumerate(sequence)
    ]
    return [item for _, item in sorted(places, key=lambda place: place[0])]
