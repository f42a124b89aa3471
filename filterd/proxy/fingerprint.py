"""Recognise a message when its sender tries again, perhaps with a new Received field on top."""

import asyncio
import hashlib
import re
from collections.abc import Iterable

_RECEIVED = re.compile(rb"(?:received:.*\n(?:[ \t].*\n)*+)*+", re.IGNORECASE)
_WINDOW_BYTES = 64 * 1024  # Received fields beyond this count as content


async def fingerprint(sender: bytes, message: Iterable[bytes]) -> str:
    """A SHA-256 of the sender and of every byte below the leading Received fields."""
    digest = hashlib.sha256(b"%d:%b" % (len(sender), sender))
    for number, chunk in enumerate(message):
        received = None if number else _RECEIVED.match(chunk, 0, _WINDOW_BYTES)
        digest.update(chunk[received.end() :] if received else chunk)
        await asyncio.sleep(0)
    return digest.hexdigest()
