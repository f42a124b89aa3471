"""A message's identity, which survives delivery and export, and which no sender can borrow."""

import hashlib
import re

from filterd.message.fields import split_message

_IDENTIFYING = (b"from", b"to", b"cc", b"date", b"subject", b"message-id")
_QUOTED_FROM = re.compile(rb"\n>+From ")


def digest(message: bytes) -> bytes:
    fields, body = split_message(message)
    pieces = [
        b"\n".join(
            b" ".join(line.partition(b":")[2].split()) for name, line in fields if name == wanted
        )
        for wanted in _IDENTIFYING
    ]
    pieces.append(_QUOTED_FROM.sub(b"\nFrom ", b"\n" + body.replace(b"\r", b"")).rstrip(b"\n"))
    sha = hashlib.sha256()
    for piece in pieces:
        sha.update(len(piece).to_bytes(8))
        sha.update(piece)
    return sha.digest()
