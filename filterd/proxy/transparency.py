"""Dot-stuffing (RFC 5321 section 4.5.2), on whole chunks and never line by line.

Only CRLF, dot, CRLF ends a message. A bare CR or LF becomes CRLF on the way in, and every dot that
starts a line is doubled on the way out, so no next hop can find a second message in the first.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np

END_OF_DATA = b".\r\n"

_TERMINATOR = b"\r\n" + END_OF_DATA
_TERMINATOR_STARTS = tuple(_TERMINATOR[:length] for length in (4, 3, 2, 1))
# For so short a needle, a pattern searches twice as fast as bytes.find.
_DOT_LINE = re.compile(rb"\r\n\.")
_DOT_AFTER_LF = re.compile(rb"\n\.")


class DataDecoder:
    """Turns what follows DATA into the message, however it is split."""

    def __init__(self) -> None:
        self.rest: bytes | None = None  # what came after the final dot, once that has come
        self._held = b"\r\n"  # what may be the start of the terminator
        self._skip = 2  # that first CRLF is the DATA command's

    def feed(self, data: bytes) -> bytes:
        text = self._held + data
        first_dot = _DOT_LINE.search(text)
        end = text.find(_TERMINATOR, first_dot.start()) if first_dot else -1
        if end >= 0:
            text, self.rest = text[: end + 2], text[end + len(_TERMINATOR) :]
        else:
            self._held = next(filter(text.endswith, _TERMINATOR_STARTS), b"")
            text = text[: len(text) - len(self._held)]
        if not text:
            return b""
        if first_dot and first_dot.start() != end:
            text = _DOT_LINE.sub(b"\r\n", text)
        if _has_bare_line_end(text):
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n", b"\r\n")
        skip, self._skip = self._skip, 0
        return text[skip:]


def _has_bare_line_end(text: bytes) -> bool:
    octets = np.frombuffer(text, np.uint8)  # several times as fast as counting with bytes.count
    returns: bytes = (octets == 0x0D).tobytes()
    feeds: bytes = (octets == 0x0A).tobytes()
    return b"\0" + returns != feeds + b"\0"


def stuffed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A message whose lines all end in CRLF, ready to be sent ahead of END_OF_DATA."""
    at_line_start = True
    for chunk in chunks:
        lead = b"." if at_line_start and chunk.startswith(b".") else b""
        at_line_start = chunk.endswith(b"\n") if chunk else at_line_start
        yield lead + _DOT_AFTER_LF.sub(b"\n..", chunk)
