"""Recognise a message when its sender tries again, perhaps with a new Received field on top."""

import asyncio
import hashlib
import re
from collections.abc import Iterable

from filterd.proxy.envelope import Envelope

_RECEIVED = re.compile(rb"(?:received:.*\n(?:[ \t].*\n)*+)*+", re.IGNORECASE)
_WINDOW_BYTES = 64 * 1024  # Received fields beyond this count as content


async def fingerprint(envelope: Envelope, message: Iterable[bytes]) -> str:
    """A SHA-256 of the sender, the queue id and every byte below the leading Received fields.

    The queue id, where the client gives one, tells a retry from a later message that is identical.
    """
    digest = hashlib.sha256(b"%b\n%b\n" % (envelope.sender, envelope.queue_id))
    for number, chunk in enumerate(message):
        received = None if number else _RECEIVED.match(chunk, 0, _WINDOW_BYTES)
        digest.update(chunk[received.end() :] if received else chunk)
        await asyncio.sleep(0)
    return digest.hexdigest()
