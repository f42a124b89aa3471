"""Read a spamd request: a verb, header lines, a blank line and perhaps a message."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from filterd.intake.held import CHUNK_BYTES

MAX_HEAD_BYTES = 8192

_WITH_MESSAGE = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL")
_WITHOUT_MESSAGE = ("PING", "SKIP")
_FIRST_LINE = re.compile(rb"([A-Z_]+) SPAMC/1\.([0-9]{1,3})[ \r]*")
_HEADER = re.compile(r"([\w-]+)[ \t]*:(.*)")
_LENGTH = re.compile(r"[0-9]{1,18}")
_HEAD_END = re.compile(rb"\n\r?\n")


class Exit(IntEnum):
    """The codes of sysexits.h, which the protocol borrows."""

    DATAERR = 65
    NOUSER = 67
    UNAVAILABLE = 69
    TEMPFAIL = 75
    PROTOCOL = 76


class RefusedError(Exception):
    """A request that gets an error for its answer. The text never quotes the request."""

    def __init__(self, code: Exit, cause: str) -> None:
        super().__init__(f"{code:d} EX_{code.name} {cause}")
        self.code = code


@dataclass(frozen=True, slots=True)
class Request:
    verb: str
    minor_version: int
    headers: dict[str, str]  # names in lower case
    length: int | None  # None: the message lasts until the client half-closes
    compressed: bool = False

    @property
    def has_message(self) -> bool:
        return self.verb in _WITH_MESSAGE


def parse_head(data: bytes) -> tuple[Request, bytes] | None:
    """The request and the bytes after its head, or None until more has come."""
    end = _HEAD_END.search(data, 0, MAX_HEAD_BYTES)
    first, *lines = data[: end.start() + 1 if end else MAX_HEAD_BYTES].split(b"\n")
    if lines:
        opening = _FIRST_LINE.fullmatch(first)
        if not opening or (verb := opening[1].decode()) not in _WITH_MESSAGE + _WITHOUT_MESSAGE:
            raise RefusedError(Exit.PROTOCOL, "the first line must be like CHECK SPAMC/1.5")
        if verb in _WITHOUT_MESSAGE:
            return Request(verb, int(opening[2]), {}, 0), b""
        if end:
            return _request(verb, int(opening[2]), lines[:-1]), data[end.end() :]
    if len(data) >= MAX_HEAD_BYTES:
        raise RefusedError(Exit.PROTOCOL, f"the request's head exceeds {MAX_HEAD_BYTES} bytes")
    return None


def _request(verb: str, minor_version: int, lines: list[bytes]) -> Request:
    headers = {}
    for line in lines:
        header = _HEADER.fullmatch(line.decode(errors="surrogateescape"))
        if not header:
            raise RefusedError(Exit.PROTOCOL, "a header line must be like Name: value")
        headers[header[1].lower()] = header[2].strip()
    length, compression = headers.get("content-length"), headers.get("compress")
    if length is not None and not _LENGTH.fullmatch(length):
        raise RefusedError(Exit.PROTOCOL, "Content-length must be a number")
    if compression is not None and compression.lower() != "zlib":
        raise RefusedError(Exit.PROTOCOL, "Compress must be zlib")
    return Request(verb, minor_version, headers, int(length) if length else None, bool(compression))


class BodyDecoder:
    """Turns what follows the head into the message, a bounded piece at a time."""

    def __init__(self, request: Request) -> None:
        self._missing = request.length
        self._inflater = zlib.decompressobj() if request.compressed else None

    @property
    def complete(self) -> bool:
        return self._missing == 0

    def feed(self, data: bytes) -> Iterator[bytes]:
        if self._missing is not None:
            data = data[: self._missing]
            self._missing -= len(data)
        if not self._inflater:
            yield data
            return
        try:
            while not self._inflater.eof and (
                piece := self._inflater.decompress(data, CHUNK_BYTES)
            ):
                data = self._inflater.unconsumed_tail
                yield piece
        except zlib.error:
            raise RefusedError(Exit.DATAERR, "the message is not valid zlib data") from None

    def finish(self) -> None:
        if self._missing:
            raise RefusedError(Exit.PROTOCOL, "the message is shorter than its Content-length")
        if self._inflater and not self._inflater.eof:
            raise RefusedError(Exit.DATAERR, "the zlib data ends too soon")
