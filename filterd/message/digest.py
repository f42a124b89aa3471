"""A message's identity, which survives delivery and export, and which no sender can borrow."""

import hashlib

from filterd.message.fields import split_message, unquote_from

_IDENTIFYING = (b"from", b"to", b"cc", b"date", b"subject", b"message-id")


def digest(message: bytes) -> bytes:
    """A SHA-256 of the identifying fields, however they are folded, and the whole body."""
    fields, body = split_message(message)
    values: dict[bytes, list[bytes]] = {name: [] for name in _IDENTIFYING}
    for name, line in fields:
        if name in values:
            values[name].append(b" ".join(line.partition(b":")[2].split()))
    sha = hashlib.sha256()
    for piece in *map(b"\n".join, values.values()), unquote_from(body):
        sha.update(len(piece).to_bytes(8))
        sha.update(piece)
    return sha.digest()
